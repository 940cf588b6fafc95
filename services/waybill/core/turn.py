"""One transaction's worth of deciding: what was recorded, what is to be sent, and what is left to do."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from waybill.contracts.envelope import ORCHESTRATOR, Order
from waybill.contracts.errors import StepError
from waybill.contracts.receipt import Receipt, State, receipt_json
from waybill.contracts.team import USER, Team
from waybill.contracts.values import Values
from waybill.core.backlog import priority_of
from waybill.core.graph import Graph
from waybill.core.lifecycle import apply
from waybill.core.notes import Notes
from waybill.core.slice import Slice
from waybill.core.state import CallRecord, Lane, Run, Step
from waybill.core.tickets import Tickets


def iso_time(seconds: float) -> str:
    """As the ledger stores times, which it compares as text."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


class StoredReceipt(NamedTuple):
    run_id: str
    seq: int
    body: bytes
    hash: str


class Computation(NamedTuple):
    """Work on large values, to be done outside any transaction and handed back as a `Computed` event."""

    task_id: str
    label: str
    work: Callable[[Values], Any]


@dataclass
class Changes:
    """What a commit writes."""

    receipts: list[StoredReceipt] = field(default_factory=list)
    runs: dict[str, Run] = field(default_factory=dict)
    steps: dict[str, Step] = field(default_factory=dict)
    calls: dict[tuple[str, str], CallRecord] = field(default_factory=dict)
    graphs: dict[str, Graph] = field(default_factory=dict)
    paces: dict[str, float] = field(default_factory=dict)


class Turn:
    def __init__(self, state: Slice, team: Team | None, now: float, name: str, lease_seconds: float) -> None:
        self.state = state
        if state.paces is None:
            state.held.clear()  # earlier turns' changes are in the rows that a load will read
        self.team = team  # None in a process that dispatches nothing
        self.now = now
        self.name = name  # unique; message ids start with it
        self.lease_seconds = lease_seconds
        self.asker: str | None = None  # who gave the command that is being applied; it stands in for `user`
        self.answerers: dict[str, str] = {}  # by task id, for what follows from an answer later in the turn
        self.changes = Changes()
        self.notes: Notes | None = None
        self.spoils_cache = False
        self.mail: list[tuple[str, Order]] = []
        self.notices: list[dict[str, Any]] = []  # for the team's webhook
        self.computations: list[Computation] = []
        self.results: dict[tuple[str, str], Any | StepError] = {}
        self.agenda: deque[tuple[Callable[..., None], tuple[Any, ...]]] = deque()
        self.to_advance: deque[Step] = deque()
        self.to_revise: dict[str, Step] = {}  # steps whose outcome calls for a new plan version, by task id
        self.to_dispatch: dict[str, None] = {}  # lines, in a fixed order
        self.lines_left: deque[str] = deque()  # of one pass over those, whose order a wait for rows must not change
        self.looked_at: Counter[str] = Counter()  # steps, by line; a wait for rows must not start the count again
        self.tickets = Tickets()
        self._at = iso_time(now)

    def then(self, rule: Callable[..., None], *arguments: Any) -> None:
        """Run `rule(turn, *arguments)` later in this turn. A rule reads all that it needs before it records."""
        self.agenda.append((rule, arguments))

    def advance(self, step: Step) -> None:
        """Look again, later in this turn, at what the step can do."""
        self.to_advance.append(step)

    def create(self, parent: Step, step_id: str, **changes: Any) -> Step:
        changes["parent"] = parent.id
        self.changes.steps[parent.task_id] = parent
        return self.write(parent.run_id, step_id, "created", State.PENDING, ORCHESTRATOR, None, changes, {})

    def await_helper(
        self, step: Step, kind: str, helper: dict[str, Any], to: State | None = None, **changes: Any
    ) -> None:
        """Give the step a child with the fields `helper`, whose end it has yet to act on."""
        changes["awaits"] = helper_id = step.helper_id(step.helpers + 1)
        self.record(step, kind, to, helpers=step.helpers + 1, **changes)
        self.advance(self.create(step, helper_id, **{"node": step.node} | helper))

    def record(
        self,
        step: Step,
        kind: str,
        to: State | None = None,
        *,
        by: str = ORCHESTRATOR,
        under: int | None = None,
        facts: dict[str, Any] | None = None,
        **changes: Any,
    ) -> None:
        """Add a receipt that moves the step `to` a state and sets the given fields."""
        lane, holds = step.lane, step.holds
        line = step.waits_in if lane else ""
        epoch = under or changes.get("epoch") or (step.epoch if lane == "owned" else None)
        if holds and changes.get("lane", lane) is None:
            is_ending = changes.get("closed") or changes.get("stopping") or changes.get("holds") == {}
            if (kept := {} if is_ending else step.scopes) != holds:
                changes |= {"holds": kept, "allowance": {}}
        if step.line and changes.get("lane", lane) != "queued":
            changes["line"] = None
        if step.scout_for and ("line" in changes or "lane" in changes):
            self.to_dispatch[step.scout_for] = None
            changes.setdefault("scout_for", None)
        if self.notes:
            self.notes.stamp(step, to, changes, self.now)
        self.write(step.run_id, step.id, kind, None if to == step.state else to, by, epoch, changes, facts or {})
        if "closed" in changes or (to and to == State.DONE) or (facts and "usage" in facts):
            for payer in self.state.lineage(step):
                self.changes.steps[payer.task_id] = payer
        if holds is not step.holds:
            self.state.hold(holds, -1)
            self.state.hold(step.holds, +1)
            self.to_dispatch.update(dict.fromkeys(name for name in holds if name not in step.holds))
        has_moved = lane != step.lane or (lane and line != step.waits_in)
        if has_moved and self.state.runs[step.run_id].driver == self.state.driver:
            self._track(step, lane, line)

    def set_pace(self, name: str, ready_at: float) -> None:
        if ready_at > self.state.ready_at(name):
            assert self.state.paces is not None
            self.state.paces[name] = self.changes.paces[name] = ready_at

    def write(
        self,
        run_id: str,
        step_id: str,
        kind: str,
        to: State | None,
        actor: str,
        epoch: int | None,
        changes: dict[str, Any],
        facts: dict[str, Any],
    ) -> Step:
        before = self.state.runs.get(run_id)
        seq, actor = before.seq + 1 if before else 1, self.asker if self.asker and actor == USER else actor
        receipt = Receipt(seq, run_id, step_id or None, kind, to, actor, epoch, self._at, changes, facts)
        body, notes, changed = receipt_json(receipt), self.notes, self.changes
        if notes:
            notes.before(self.state, receipt)
        step = apply(self.state, receipt, body)
        if notes:
            notes.receipts.append((receipt, step.agent))
        run = changed.runs[run_id] = before or self.state.runs[run_id]
        changed.steps[f"{run_id}/{step_id}"] = step
        changed.receipts.append(StoredReceipt(run_id, seq, body, run.hash))
        if kind == "call":
            record = self.state.calls[run_id, facts["key"]]
            assert record is not None
            self.changes.calls[run_id, record.key] = record
        return step

    def _track(self, step: Step, old_lane: Lane | None, old_line: str) -> None:
        backlogs = self.state.backlogs
        if old_lane == "mailed":
            backlogs[old_line].mailed[priority_of(step.rank)] -= 1
        if old_lane in ("mailed", "queued"):
            self.to_dispatch[old_line] = None
        if step.lane == "queued":
            backlogs[step.waits_in].push((step.rank, step.task_id))
            self.to_dispatch[step.waits_in] = None
        elif step.lane == "mailed":
            backlogs[step.waits_in].mailed[priority_of(step.rank)] += 1
