"""A coding tool's process: its stdout is a stream of events, one JSON object a line."""

import json
import time
from collections.abc import Callable

from waybill.agents.coding.tool import News, Tool
from waybill.agents.runner.execution import Execution
from waybill.agents.runner.printed import LiveOutput, Log
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_VALUE_BYTES, TOOL_GRACE_SECONDS


class Transcript(Log):
    def note(self, **fields: object) -> None:
        """A line of Waybill's own."""
        self.add(json.dumps({"type": "waybill", **fields}).encode() + b"\n")


class ToolExecution(Execution):
    def __init__(
        self, tool: Tool, prompt: str, transcript: Transcript, live: LiveOutput, on_news: Callable[[News], None]
    ) -> None:
        super().__init__(prompt.encode(), live, keep_stdout=False)
        self._tool = tool
        self._transcript = transcript
        self._on_news = on_news
        self._line = bytearray()
        self._poll_at = 0.0

    def drain(self) -> None:
        """Once the process has gone."""
        self._hear_line()
        for news in self._tool.poll():
            self._on_news(news)
        if self.stderr_tail.text():
            self._transcript.note(stderr=self.log.file().read().decode(errors="replace"))

    def _patience(self) -> float | None:
        return min((it for it in (super()._patience(), self._tool.poll_seconds) if it is not None), default=None)

    def _serve(self, timeout: float | None) -> None:
        super()._serve(timeout)
        if self._tool.poll_seconds and self._poll_at <= time.monotonic():
            self._poll_at = time.monotonic() + self._tool.poll_seconds / 2
            for news in self._tool.poll():
                self._on_news(news)

    def _hear(self, data: bytes, *, is_stdout: bool) -> None:
        if not is_stdout:
            self.stderr_tail.add(data)
            self.log.add(data)
            return
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._line += end
            self._hear_line()
        self._line += rest
        if len(self._line) > MAX_VALUE_BYTES:
            raise StepError(f"{self._tool.title} printed a line of more than {MAX_VALUE_BYTES} bytes")

    def _hear_line(self) -> None:
        line, self._line = bytes(self._line), bytearray()
        if not line.strip():
            return
        try:
            event = json.loads(line)  # which, unlike pydantic's parser, takes half a surrogate pair
        except ValueError:
            event = None
        if not isinstance(event, dict):
            self.both_tail.add(line + b"\n")
            self._transcript.note(stdout=line.decode(errors="replace"))
            return
        if event.get("type") != "stream_event":  # pieces of the message that follows
            self._transcript.add(line + b"\n")
        for news in self._tool.hear(event):
            self._on_news(news)
        if self._tool.ending:
            self.stop_within(TOOL_GRACE_SECONDS)
