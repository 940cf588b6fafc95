"""All that was said in an attempt, as text. Compaction takes nothing out of it."""

import asyncio

from pydantic_ai import messages as parts

from waybill.agents.runner.attempt import Attempt
from waybill.agents.runner.printed import Log, Tail
from waybill.contracts.limits import MAX_LIVE_OUTPUT_BYTES

_KEEP_SECONDS = 10


class Transcript:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._log = Log()
        self._tail = Tail(MAX_LIVE_OUTPUT_BYTES)
        self._instructions: str | None = None
        self._timer: asyncio.TimerHandle | None = None  # set while some of it is not kept

    def add(self, message: parts.ModelMessage) -> None:
        if isinstance(message, parts.ModelRequest) and message.instructions not in (None, self._instructions):
            self._instructions = message.instructions
            self._write("instructions", message.instructions or "")
        for part in message.parts:
            if isinstance(part, parts.UserPromptPart):
                items = [part.content] if isinstance(part.content, str) else part.content
                self._write("input", "\n\n".join(it if isinstance(it, str) else "(an attachment)" for it in items))
            elif isinstance(part, parts.BaseToolCallPart):
                self._write(f"call {part.tool_name}", part.args_as_json_str())
            elif isinstance(part, parts.BaseToolReturnPart):
                self._write(f"result of {part.tool_name}", part.model_response_str())
            elif text := getattr(part, "content", None):
                self._write("model" if isinstance(part, parts.TextPart) else part.part_kind, str(text))
        self._attempt.tell("output", self._tail.text())
        # A timeout or a cancellation kills the runner, so a slow conversation does not wait for its end to be kept.
        self._timer = self._timer or asyncio.get_running_loop().call_later(_KEEP_SECONDS, self.keep)

    def keep(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            self._attempt.record("transcript", self._log.file())

    def _write(self, heading: str, text: str) -> None:
        data = f"[{heading}]\n{text}\n\n".encode(errors="replace")
        self._log.add(data)
        self._tail.add(data)
