"""A granted attempt, as its agent sees it."""

import asyncio
from typing import Any

from waybill.contracts.calls import Call, CallAnswer
from waybill.contracts.envelope import Ending
from waybill.contracts.limits import MAX_LIVE_OUTPUT_BYTES, MAX_PROGRESS_CHARS
from waybill.contracts.values import Reference
from waybill.core.encoding import shorten
from waybill.worker.attempt import Attempt
from waybill.worker.protocol import WorkerProtocol
from waybill.worker.tracing import Tracing


class AttemptJob:
    def __init__(
        self,
        attempt: Attempt,
        protocol: WorkerProtocol,
        answers: dict[str, asyncio.Future[CallAnswer]],
        tracing: Tracing | None = None,
    ) -> None:
        self.request = attempt.request
        self.epoch = attempt.epoch
        self._attempt = attempt
        self._protocol = protocol
        self._answers = answers
        self._tracing = tracing

    @property
    def is_unwanted(self) -> bool:
        return self._attempt.unwanted or (self._attempt.stop_reason or ("",))[0] == "timeout"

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

    def stop_clock(self, seconds: float) -> None:
        self._protocol.stop_clock(self._attempt, seconds)

    def set_progress(self, text: str) -> None:
        self._attempt.progress = shorten(text, MAX_PROGRESS_CHARS)

    def set_output(self, tail: str) -> None:
        self._attempt.output = tail[-MAX_LIVE_OUTPUT_BYTES:]

    def add_span(self, name: str, seconds: float, attributes: dict[str, Any], error: str | None) -> None:
        if self._tracing:
            self._tracing.call_ended(self.request, name, seconds, attributes, error)

    def add_record(self, name: str, file: Reference) -> None:
        """Checked now, since an ending that could not be sent would leave the step open."""
        records = {**(self._attempt.records or {}), name: file}
        self._attempt.records = Ending(started_at=0, records=records).records
