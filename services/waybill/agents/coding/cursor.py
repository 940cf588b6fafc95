"""Cursor's agent. Written from its documentation, and never run against the real program."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from waybill.agents.coding.tool import Called, Calling, Doing, Ending, Event, Launch, News, Start, Tool, Totals, action
from waybill.agents.prices import Tokens
from waybill.contracts.errors import StepError

# It obeys these in a workspace that it trusts, and it runs headless in no other.
_GRANTING_FILES = (".cursor/cli.json", ".cursor/hooks.json", ".cursor/sandbox.json")
_FILES_WITH_HOOKS = (".claude/settings.json", ".claude/settings.local.json")


class Cursor(Tool):
    title = "Cursor"
    programs = ("cursor-agent", "agent")
    provider = None
    login_variables = re.compile(r"CURSOR_(API_KEY|CONFIG_DIR)")
    key_variable = "CURSOR_API_KEY"
    unknown_session = re.compile(
        r"(chat|session|conversation).*not found|no (chat|session|conversation)", re.IGNORECASE
    )

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self._answer: str | None = None

    def start(self, prompt: str) -> Start:
        launch = self.launch
        if granting := next(self._granting_files(), None):
            raise StepError(
                f"Cursor would take permissions or hooks from {granting}, beyond what the team file grants, and "
                "has no flag to ignore it; remove that file from the repository, or use claude or codex"
            )
        # Never --force, which approves all that is not denied.
        arguments = ["-p", "--output-format", "stream-json", "--trust", "--sandbox", "enabled"]
        options = {"--mode": not launch.may_edit and "ask", "--model": launch.model, "--resume": launch.session}
        arguments += [word for name, value in options.items() if value for word in (name, value)]
        if launch.instructions and not launch.session:
            prompt = f"{launch.instructions}\n\n{prompt}"
        return Start(arguments, {}, prompt)

    def _granting_files(self) -> Iterator[str]:
        yield from (name for name in _GRANTING_FILES if (self.launch.folder / name).exists())
        for name in _FILES_WITH_HOOKS:
            with suppress(FileNotFoundError, NotADirectoryError):
                if b"hooks" in (self.launch.folder / name).read_bytes():
                    yield name

    def hear(self, event: Event) -> Iterator[News]:
        self.session = self.session or event.get("session_id")
        match event:
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                self._answer = "".join(block.get("text", "") for block in blocks)
                yield Doing(self._answer)
            case {"type": "tool_call", "subtype": "started", "tool_call": dict(calls)}:
                for name, call in calls.items():
                    if isinstance(call, dict):
                        yield action(name.removesuffix("ToolCall"), call.get("args"), self.launch.folder)
                        yield Calling(str(event.get("call_id")), name.removesuffix("ToolCall"))
            case {"type": "tool_call", "subtype": "completed"}:
                yield Called(str(event.get("call_id")), failed=False)
            case {"type": "result"}:
                self.ending = self._ending(event)

    def _ending(self, result: Event) -> Ending:
        totals = None
        if usage := result.get("usage"):
            names = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
            fresh, output, read, written = (usage.get(name) or 0 for name in names)
            totals = Totals(Tokens(fresh + read + written, output, read, written))
        if result.get("is_error") or result.get("subtype") != "success" or result.get("result") is None:
            return Ending("error", result.get("result") or json.dumps(result), own_totals=totals)
        # `result` runs all its messages together.
        return Ending("answer", self._answer or result["result"], own_totals=totals)
