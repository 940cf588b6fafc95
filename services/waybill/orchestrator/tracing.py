"""The spans of runs, steps and attempts. Each is made by the commit that ends it, and leaves through the outbox.

Ids are derived and start times are in the ledger, so it does not matter which orchestrator saw the beginning. An
attempt's span is made here too: a worker that is killed cannot leave its model calls without a parent.
"""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json, to_json

from waybill.contracts.receipt import State
from waybill.core.notes import End, Notes
from waybill.core.state import Run
from waybill.core.turn import Turn
from waybill.ledger.transaction import Parcel
from waybill.telemetry import gen_ai
from waybill.telemetry.spans import Span, derived_id, exporter

if TYPE_CHECKING:
    from waybill.telemetry.exporting import Exporter

TRACES = "traces"  # an address in the outbox
_PATIENCE_SECONDS = 1.0  # a collector that is away must not fill the outbox
_FAULTS = ("lease_expired", "timed_out")


def trace_id_of(project: str, run: Run) -> str:
    """A run's id may be used again, once the run is pruned."""
    return derived_id(16, project, run.id, run.created_at)


class Tracing:
    def __init__(self, project: str) -> None:
        self._project = project

    @cached_property
    def _exporter(self) -> "Exporter":
        return exporter("waybill-orchestrator")

    def follow(self, turn: Turn, notes: Notes) -> list[Parcel]:
        """Gives the turn's envelopes their `traceparent`, and returns its spans."""
        run_ids = {order.run_id for _, order in turn.mail} | {end.run.id for end in notes.ends}
        traces = {it: trace_id_of(self._project, run) for it in run_ids if (run := turn.state.runs.get(it))}
        kept = {trace for trace in traces.values() if self._exporter.samples(trace)}
        for _, order in turn.mail:
            if trace := traces.get(order.run_id):
                order.traceparent = f"00-{trace}-{derived_id(8, trace, order.dispatch)}-0{int(trace in kept)}"
        ends = [end for end in notes.ends if traces[end.run.id] in kept]
        spans = [span for end in ends for span in self._spans(end, traces[end.run.id], turn.now)]
        return [Parcel(f"{turn.name}.t", TRACES, to_json(spans))] if spans else []

    async def export(self, message: bytes) -> None:
        sent = self._exporter.send(Span(*fields) for fields in from_json(message))
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.wrap_future(sent), _PATIENCE_SECONDS)

    def _spans(self, end: End, trace: str, now: float) -> Iterator[Span]:
        run, step, parent_generation, receipt = end
        own = derived_id(8, trace, step.id, step.generation)
        ids = {"project": self._project, "run_id": run.id, "step_id": step.id or None}
        if step.lane == "owned":
            name, about = gen_ai.agent(step.agent)
            usage = receipt.facts.get("usage") if receipt.actor == step.actor else None
            attempt = {"attempt": step.attempts, "owner_epoch": step.epoch, "worker": step.owner, "end": receipt.kind}
            about |= _ours(ids | attempt | (usage or {}))
            error = receipt.facts.get("reason") if receipt.kind == "attempt_failed" else None
            error = receipt.kind if receipt.kind in _FAULTS else error
            span_id = derived_id(8, trace, step.dispatch)
            yield Span(trace, span_id, own, name, "PRODUCER", step.granted_at or now, now, about, error)
        if not receipt.changes.get("closed"):
            return
        state, began_at = receipt.state or step.state, step.began_at or now
        about, error = _ours(ids | {"state": state}), "failed" if state == State.FAILED else None
        if step.parent is None:
            name, more = gen_ai.workflow(run.name)
            about |= more | _ours({"plan_version": run.version, **step.usage})
            if step.was_reopened:  # its first span has gone, and stays the root
                yield Span(trace, derived_id(8, own, receipt.seq), own, name, "INTERNAL", began_at, now, about, error)
            else:
                began_at = datetime.fromisoformat(run.created_at).timestamp()
                yield Span(trace, own, None, name, "INTERNAL", began_at, now, about, error)
        elif not step.was_reopened:
            parent = derived_id(8, trace, step.parent, parent_generation)
            name = f"{'step' if step.role == 'step' else step.role} {step.node}".strip()
            yield Span(trace, own, parent, name, "INTERNAL", began_at, now, about, error)


def _ours(attributes: dict[str, Any]) -> dict[str, Any]:
    return {f"waybill.{name}": value for name, value in attributes.items()}
