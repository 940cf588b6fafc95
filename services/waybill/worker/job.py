"""A granted attempt, as its agent sees it."""

import asyncio

from waybill.contracts.calls import Call, CallAnswer
from waybill.contracts.limits import MAX_PROGRESS_CHARS
from waybill.core.encoding import shorten
from waybill.worker.attempt import Attempt
from waybill.worker.protocol import WorkerProtocol


class AttemptJob:
    def __init__(
        self, attempt: Attempt, protocol: WorkerProtocol, answers: dict[str, asyncio.Future[CallAnswer]]
    ) -> None:
        self.request = attempt.request
        self.epoch = attempt.epoch
        self._attempt = attempt
        self._protocol = protocol
        self._answers = answers

    async def call(self, call: Call) -> CallAnswer:
        if self._attempt.phase != "running":
            return CallAnswer(outcome="refused", error="the attempt has ended")
        message_id = self._protocol.call(self._attempt, call)
        self._answers[message_id] = asyncio.get_running_loop().create_future()
        try:
            return await self._answers[message_id]
        finally:
            del self._answers[message_id]

    def add_usage(self, *, calls: float = 0, tokens: float = 0, cost_usd: float = 0) -> None:
        usage = {"calls": calls, "tokens": tokens, "cost_usd": cost_usd}
        self._protocol.spend(self._attempt, {unit: amount for unit, amount in usage.items() if amount > 0})

    def set_progress(self, text: str) -> None:
        self._attempt.progress = shorten(text, MAX_PROGRESS_CHARS)
