"""An organizer's plan in a repository, and a follow-up to its coding agent. A script stands in for the tool."""

import json
import subprocess

from waybill import Waybill

from tests.coding.bench import Bench

TOOL = """
    prompt = sys.stdin.read()
    say(type="system", subtype="init", session_id="chat-1")
    had = os.path.exists("new.txt")
    open("new.txt", "a").write("a line\\n")
    told = json.dumps({"prompt": prompt, "arguments": sys.argv[1:], "had": had})
    say(type="assistant", message={"content": [{"type": "text", "text": told}]})
    say(type="result", subtype="success", is_error=False, result=told, session_id="chat-1")
"""
PLAN = [
    {"id": "fix", "agent": "coder", "role": "A ROLE", "input": "Add a line.", "repo": "app", "writes": ["new.txt"]}
    | {"accept": [{"expect": "{{ output | length > 0 }}"}]},
    {"id": "land", "agent": "merge", "from": "fix"},
]


def lead(given, ctx):
    assert ctx.brief["repos"] == (["app"] if ctx.brief["part"] == "plan" else [])
    return {"reply": {"hint": ""}, "plan": {"steps": PLAN}, "merge": "done"}[ctx.brief["part"]]


async def test_say_resumes_a_coding_agents_session_at_its_commit(tmp_path):
    git = ["git", "-C", tmp_path / "app", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    (tmp_path / "app").mkdir()
    for words in (["init", "-qb", "main"], ["commit", "-qm", "Start", "--allow-empty"]):
        subprocess.run([*git, *words], check=True)
    coder = {"cli": "cursor", "program": Bench(tmp_path).fake("tool", TOOL), "capabilities": ["edit"]}
    team = {"agents": {"coder": coder}, "repos": {"app": {"url": str(tmp_path / "app")}}}
    async with Waybill(agents={"commander": lead, "organizer": lead}, team=team, home=tmp_path / "home") as waybill:
        (question,) = (run := await waybill.wait(await waybill.ask("THE GOAL"))).questions
        assert (question.step_id, question.kind) == ("land", "approval"), question.text
        await waybill.approve(run.id, "land")
        assert (await waybill.wait(run.id)).output == "done"
        said = await waybill.say(run.id, "One more.", to="coder")
        steps = (await waybill.wait(run.id, steps=True)).steps
    first, second = (json.loads(steps[name].output) for name in ("fix", said))
    assert all(mark in first["prompt"] for mark in ("THE GOAL", "A ROLE", "Add a line."))
    assert (first["had"], second["had"], second["arguments"][-2:]) == (False, True, ["--resume", "chat-1"])
    assert "One more." in second["prompt"] and "THE GOAL" not in second["prompt"]
