import json
import sys

KEY = "sk-scripted-0123456789"
SCHEMA = {"type": "array", "items": {"type": "integer", "minimum": 1}}


def team(server, folder):
    def function(name, **options):
        return {"python": f"model_tools:{name}", **options}

    tools = [
        *("read", "search", "write", "shell", "ask", "model_tools:post"),
        *(function(name, read_only=True) for name in ("add", "divide", "variables")),
        function("pay", approve=True),
        function("tide", read_only=True, on_demand=True),
    ]
    notes = {"mcp": [sys.executable, "notes_server.py"], "only": ["variables", "erase"], "prefix": "notes"}
    agents = {
        "anthropic": {"model": "anthropic:claude-sonnet-5-5", "instructions": "Be brief.", "tools": tools[6:7]},
        "responses": server.agent(
            "unlisted", "responses", instructions="Be brief.", tools=tools[6:7], allow=["echo a"]
        ),
        "chat": server.agent(
            instructions="Be brief.",
            tools=tools,
            capabilities=["edit"],
            key_env="SCRIPTED_KEY",
            env=["COLOUR", "SHOP_TOKEN"],
            price={"input": 10, "output": 100},
            skills=["skills"],
            delegate_to=["echo"],
            handoff_to=["echo"],
        ),
        "small": server.agent(output_schema=SCHEMA, max_turns=6, compact_at=4000, tools=tools[6:7]),
        "notes": server.agent(tools=[notes], key_env="SCRIPTED_KEY", env=["COLOUR"]),
        "hasty": server.agent("gpt-5.5", settings={"request_timeout": 1, "service_tier": "priority"}),
        "echo": function("echo"),
    }
    (folder / "waybill.yaml").write_text(
        json.dumps({"agents": agents, "repos": {"app": {"url": "app", "branch": "main"}}})
    )
    return folder / "waybill.yaml"


class Bench:
    def __init__(self, server, waybill, folder):
        self.server, self.waybill, self.folder = server, waybill, folder

    def start(self, agent="chat", given="Go.", *, inputs=None, plan=None, **options):
        step = {"id": "s", "agent": agent, "input": given, "retry_delay": 0.01, **options}
        return self.waybill.submit({"steps": [step], **(plan or {})}, inputs)

    def run(self, *arguments, **options):
        return self.wait(self.start(*arguments, **options))

    def wait(self, run_id):
        return self.waybill.wait(run_id, steps=True)

    def question(self, run):
        (found,) = run.questions
        return found

    def answer(self, run, value):
        self.waybill.answer(run.id, self.question(run).step_id, value)
        return self.wait(run.id)

    def acts(self):
        """What the tools really did."""
        return (self.folder / "acts").read_text().splitlines()

    def text(self, file):
        return self.waybill.read(file).decode()
