"""What a turn notes for metrics, logs and traces. A turn that nobody watches has no notes."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from waybill.contracts.envelope import Done, Failed, Handoff, Report
from waybill.contracts.receipt import Receipt, State
from waybill.core.slice import Slice
from waybill.core.state import Run, Step, task_id


class End(NamedTuple):
    """Of a step, of its attempt, or of both."""

    run: Run
    step: Step  # as it stood before the receipt
    parent_generation: int
    receipt: Receipt


@dataclass
class Notes:
    is_traced: bool
    receipts: list[tuple[Receipt, str | None]] = field(default_factory=list)  # each with its step's agent
    endings: list[Done | Failed | Handoff] = field(default_factory=list)  # those that counted
    fenced: list[Report] = field(default_factory=list)
    ended_runs: list[tuple[Run, State | None]] = field(default_factory=list)
    waits: list[tuple[str | None, float]] = field(default_factory=list)  # in a mailbox: the agent, and seconds
    ends: list[End] = field(default_factory=list)  # only if traced
    lost: list[Step] = field(default_factory=list)  # as they stood when their leases expired
    repeats: int = 0
    dead_letters: int = 0

    def before(self, state: Slice, receipt: Receipt) -> None:
        """Called as a receipt is about to be applied."""
        if receipt.kind == "lease_expired":
            self.lost.append(copy(state.step(receipt.run_id, receipt.step_id or "")))
        closes = receipt.changes.get("closed")
        if not (closes or (self.is_traced and receipt.changes.get("lane", "") is None)):
            return
        step = state.steps.get(task_id(receipt.run_id, receipt.step_id or ""))
        if step is None or step.closed:
            return
        run = state.runs[step.run_id]
        if closes and step.parent is None:
            self.ended_runs.append((run, receipt.state))
        if self.is_traced and (closes or step.lane == "owned"):
            parent = state.steps.get(task_id(run.id, step.parent or ""))
            self.ends.append(End(run, copy(step), parent.generation if parent else 1, receipt))

    def stamp(self, step: Step, to: State | None, changes: dict[str, Any], now: float) -> None:
        """Adds to a receipt the times that another orchestrator may need later."""
        lane = changes.get("lane")
        if lane == "mailed":
            changes["mailed_at"] = now
        elif lane == "owned" and step.lane == "mailed" and step.mailed_at:
            self.waits.append((step.agent, now - step.mailed_at))
        if self.is_traced:
            if lane == "owned":
                changes["granted_at"] = now
            if step.closed and changes.get("closed") is False:
                changes |= {"was_reopened": True, "began_at": now}
            elif not (step.began_at or step.closed) and (lane or to not in (None, State.PENDING)):
                changes["began_at"] = now
