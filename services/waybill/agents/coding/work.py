"""What a coding agent's runner does with a step."""

import os
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from waybill.agents.coding import TOOLS, prompts
from waybill.agents.coding.conversation import Conversation
from waybill.agents.coding.own_tools import own_servers
from waybill.agents.coding.tool import Launch
from waybill.agents.prices import Tokens, cost_usd
from waybill.agents.runner.attempt import Attempt
from waybill.agents.runner.command import step_variables
from waybill.agents.runner.files import hide_credentials_in
from waybill.agents.runner.hiding import without_credentials
from waybill.agents.runner.relay import Relay
from waybill.contracts.errors import StepError
from waybill.core.encoding import shorten


class CodingWork:
    def __init__(self, spec: dict[str, Any], program: str, variables: list[str]) -> None:
        """`spec` is the team's entry."""
        self._spec = spec
        self._program = program
        self._environment = {name: os.environ[name] for name in variables}
        if spec["key_env"]:
            self._environment[TOOLS[spec["cli"]].key_variable] = self._environment.pop(spec["key_env"])
        if not spec["price"]:
            cost_usd(Tokens(), "-")  # loads the list of prices once, before the runners are forked

    def perform(self, attempt: Attempt, data: Any) -> Any:
        if attempt.function:
            raise StepError(f"the compensation {attempt.function} is a Python function, but the agent is a coding tool")
        if data is None or not prompts.as_prose(data).strip():
            raise StepError("a coding agent needs an `input` that says what to do")
        with attempt.scratch.socket_folder() as folder, Relay(attempt, folder) as relay:
            launch, repo = self._launch(attempt, relay), attempt.terms["repo"]
            conversation = Conversation(attempt, relay, TOOLS[self._spec["cli"]], launch, self._spec["price"])
            shape = attempt.terms["output_schema"]
            is_data = bool(shape and shape.get("type") != "string")
            wants_json = (self._spec["output"] == "json" or is_data) and not launch.schema
            rules = prompts.rules(launch, repo["writes"] if repo else None, wants_json)
            if wants_json and shape:  # in words, since OpenAI enforces only a few kinds of schema
                rules += f" It must match this JSON Schema: {to_json(shape).decode()}"
            task = prompts.check(data, launch, bool(repo)) if launch.schema else prompts.as_prose(data)
            task = prompts.briefed(task, attempt.terms["brief"] or {})
            answer = without_credentials(conversation.answer(task, data, rules))
        hide_credentials_in(attempt.folder() / "out")
        if answer is None or not (wants_json or launch.schema):
            return answer
        try:
            return prompts.json_in(answer)
        except ValueError:
            if launch.schema:
                return answer  # no verdict, so no pass
            raise StepError(f"the answer of {self._spec['cli']} is not JSON: {shorten(answer, 500)!r}") from None

    def tidy(self) -> bool:
        return True

    def _launch(self, attempt: Attempt, relay: Relay) -> Launch:
        spec, repo, is_check = self._spec, attempt.terms["repo"], attempt.purpose == "check"
        (private := relay.path.with_name("tool")).mkdir()
        # Codex may write to TMPDIR, so it is never the shared one.
        (temporary := attempt.folder().with_name("tmp")).mkdir()
        return Launch(
            program=self._program,
            environment={**self._environment, "TMPDIR": str(temporary), **step_variables(attempt, relay)},
            folder=Path(attempt.work_folder()).resolve(),
            step_folder=attempt.folder(),
            private_folder=private,
            may_edit="edit" in spec["capabilities"] and not is_check and (repo is None or bool(repo["writes"])),
            may_use_network="network" in spec["capabilities"],
            allow=spec["allow"],
            model=spec["model"],
            base_url=spec["base_url"],
            has_own_login=bool(spec["base_url"] or spec["key_env"]),
            instructions=spec["instructions"],
            schema=prompts.VERDICT_SCHEMA if is_check else None,
            # The only MCP servers that the tool starts, and it may call all their tools.
            mcp_servers={} if is_check else own_servers(spec, relay),
        )
