"""What an open step waits for, and what would unblock it."""

import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from waybill.contracts.receipt import State
from waybill.contracts.team import USER
from waybill.core.graph import Graph
from waybill.core.holds import GATE
from waybill.core.journal import effect_name
from waybill.core.scope import member_id
from waybill.core.state import Step
from waybill.ledger.holders import Holds
from waybill.operations.open_questions import raise_command

_MOST_NAMED = 5
_ASKS = {
    "approval": "to approve it",
    "decision": "to decide",
    "check": "to check it",
    "budget": "to raise its budget",
}


def some_of(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def moment(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Waits:
    def __init__(self, graph: Graph, steps: Mapping[str, Step], holds: Holds) -> None:
        self._graph = graph
        self._steps = steps
        self._holds = holds
        self._now = time.time()

    def why(self, step: Step, acting: Step) -> str | None:
        """`acting` is the step itself, or the helper that it waits for."""
        reasons = [self._wait(acting)]
        doing = {"check": "checked", "decision": "decided"}.get(acting.role)
        if doing and acting.agent != USER:
            reasons.insert(0, f"being {doing} by {acting.actor if acting.lane == 'owned' else acting.agent}")
        if step.open_effects and step.lane != "owned":
            names = ", ".join(repr(effect_name(key)) for key in step.open_effects)
            reasons.append(f"the outcome of effect {names} is unknown")
        return "; ".join(filter(None, reasons)) or None

    def _wait(self, step: Step) -> str | None:
        if step.question:
            return f"waits for a person {_ASKS.get(step.role, 'to answer')}, until {moment(step.wake_at or 0)}"
        if step.stopping:
            return f"stopping, to end as {step.stopping}"
        if step.waiting_on:
            return f"waits for {self._predecessors(step)}"
        if step.lane == "queued" and step.line:
            return f"{step.reason or f'waits for {step.line}'}{self._hold(step.line, step.run_id)}"
        if step.lane == "queued":
            return f"in the backlog of agent {step.agent}, until the steps ahead of it have been taken"
        if step.lane == "mailed":
            return f"in the mailbox of agent {step.agent}, until a worker has a free slot"
        if step.computing:
            return f"its {step.computing} is being worked out"
        if step.wake_at is not None and step.state == State.PENDING:
            return f"retries in {max(0.0, step.wake_at - self._now):.0f} s, at {moment(step.wake_at)}"
        if step.open_children:
            return f"waits for {step.open_children} of its {'items' if step.item_count else 'steps'}"
        return step.reason

    def _predecessors(self, step: Step) -> str:
        group, node = self._steps[step.parent or ""], self._graph.nodes.get(step.node)
        others = (self._steps.get(member_id(group, name)) for name in (node.needs if node else ()))
        return some_of([other.id for other in others if other and not other.closed]) or "the new plan version"

    def _hold(self, line: str, run_id: str) -> str:
        unit, _, task = line.partition(":")
        holder = self._steps.get(task.removeprefix(f"{run_id}/")) if unit not in ("key", "agent", "gate") else None
        tasks = self._holds.holders.get(line)
        if holder and unit != "concurrency" and not tasks:
            return f": {raise_command(run_id, holder.id, unit)}"
        ready_at = self._holds.paces.get(line.split(":", 2)[2] if line.startswith(GATE) else line, 0)
        until = f"; not before {moment(ready_at)}, in {ready_at - self._now:.0f} s" if ready_at > self._now else ""
        return until + (f"; {'behind' if line.startswith(GATE) else 'held by'} {some_of(tasks)}" if tasks else "")
