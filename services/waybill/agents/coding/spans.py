"""Times a coding tool's own model and tool calls, by when its events arrive."""

import time

from waybill.agents.coding.tool import Answering, Called, Calling, News, Reply
from waybill.agents.runner.attempt import Attempt
from waybill.agents.runner.timing import Timing
from waybill.telemetry import gen_ai


class Calls:
    """Of one start of its program."""

    def __init__(self, attempt: Attempt, model: str | None, provider: str | None) -> None:
        self._attempt = attempt
        self._model = model
        self._provider = provider
        self._open: dict[str, Timing] = {}
        self._asked_at = time.monotonic()  # no event marks a request, so it is taken to follow what came before

    def hear(self, news: News) -> None:
        match news:
            case Answering(model):
                self._model = model
            case Calling(call_id, name):
                self._open.setdefault(call_id, Timing(self._attempt, gen_ai.tool(name)))
            case Called(call_id, failed) if call_id in self._open:
                self._open.pop(call_id).end("failed" if failed else None)
                self._asked_at = time.monotonic()
            case Reply(tokens):
                request = Timing(self._attempt, gen_ai.chat(self._model, self._provider), self._asked_at)
                request.attributes |= gen_ai.usage(tokens)
                request.end()
                self._asked_at = time.monotonic()

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].end("unfinished")
