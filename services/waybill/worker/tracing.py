"""A worker's spans. All hang from the attempt's, which the request names and the orchestrator makes."""

import secrets
import time
from typing import Any

from waybill.contracts.envelope import Request
from waybill.telemetry import gen_ai
from waybill.telemetry.spans import Span, exporter, sampled_parent
from waybill.worker.attempt import Attempt


class Tracing:
    def __init__(self) -> None:
        self._exporter = exporter("waybill-worker")

    def call_ended(self, request: Request, name: str, seconds: float, about: dict[str, Any], error: str | None) -> None:
        self._send(request, name, "CLIENT" if gen_ai.is_remote(about) else "INTERNAL", seconds, about, error)

    def attempt_ended(self, attempt: Attempt, outcome: str) -> None:
        about = {"messaging.message.id": attempt.request.message_id, "waybill.outcome": outcome}
        seconds, error = time.time() - attempt.started_at, None if outcome in ("done", "handoff") else outcome
        self._send(attempt.request, f"process {attempt.agent}", "CONSUMER", seconds, about, error)

    def _send(
        self, request: Request, name: str, kind: Any, seconds: float, about: dict[str, Any], error: str | None
    ) -> None:
        if found := sampled_parent(request.traceparent):
            (trace, parent), now = found, time.time()
            about = about | {"waybill.run_id": request.run_id, "waybill.step_id": request.step_id}
            span = Span(trace, secrets.token_hex(8), parent, name, kind, now - seconds, now, about, error)
            self._exporter.send([span])
