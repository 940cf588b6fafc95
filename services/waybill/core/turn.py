"""One transaction's worth of deciding: what was recorded, what is to be sent, and what is left to do."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from waybill.contracts.envelope import ORCHESTRATOR, Order
from waybill.contracts.errors import StepError
from waybill.contracts.receipt import Receipt, State
from waybill.contracts.team import Team
from waybill.contracts.values import Values
from waybill.core.graph import Graph
from waybill.core.lifecycle import apply
from waybill.core.slice import Slice
from waybill.core.state import CallRecord, Run, Step


class StoredReceipt(NamedTuple):
    run_id: str
    seq: int
    body: bytes
    hash: str


class Ticket(NamedTuple):
    """A slot that a worker keeps free until the report with this id is settled."""

    worker: str
    message_id: str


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


class Turn:
    def __init__(self, state: Slice, team: Team | None, now: float, name: str, lease_seconds: float) -> None:
        self.state = state
        self.team = team  # None in a process that dispatches nothing
        self.now = now
        self.name = name  # unique; message ids start with it
        self.lease_seconds = lease_seconds
        self.changes = Changes()
        self.spoils_cache = False
        self.mail: list[tuple[str, Order]] = []
        self.computations: list[Computation] = []
        self.results: dict[tuple[str, str], Any | StepError] = {}
        self.agenda: deque[tuple[Callable[..., None], tuple[Any, ...]]] = deque()
        self.to_advance: deque[Step] = deque()
        self.to_dispatch: dict[str, None] = {}  # agents, in a fixed order
        self.tickets: defaultdict[str, deque[Ticket]] = defaultdict(deque)
        self._at = datetime.fromtimestamp(now, UTC).isoformat(timespec="milliseconds")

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
        lane, agent = step.lane, step.agent
        epoch = under or changes.get("epoch") or (step.epoch if lane == "owned" else None)
        self.write(step.run_id, step.id, kind, None if to == step.state else to, by, epoch, changes, facts or {})
        if step.closed or (facts and "usage" in facts):
            self.changes.steps.update((payer.task_id, payer) for payer in self.state.lineage(step))
        if lane != step.lane and self.state.runs[step.run_id].driver == self.state.driver:
            self._track(step, left_mailbox_of=agent if lane == "mailed" else None)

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
        receipt = Receipt(
            seq=before.seq + 1 if before else 1,
            run_id=run_id,
            step_id=step_id or None,
            kind=kind,
            state=to,
            actor=actor,
            owner_epoch=epoch,
            at=self._at,
            changes=changes,
            facts=facts,
        )
        body = receipt.__pydantic_serializer__.to_json(receipt)
        step = apply(self.state, receipt, body)
        run = self.changes.runs[run_id] = self.state.runs[run_id]
        self.changes.steps[step.task_id] = step
        self.changes.receipts.append(StoredReceipt(run_id, run.seq, body, run.hash))
        if kind == "call":
            record = self.state.calls[run_id, facts["key"]]
            assert record is not None
            self.changes.calls[run_id, record.key] = record
        return step

    def _track(self, step: Step, left_mailbox_of: str | None) -> None:
        backlogs = self.state.backlogs
        if left_mailbox_of:
            backlogs[left_mailbox_of].mailed -= 1
            self.to_dispatch[left_mailbox_of] = None
        if step.agent and step.lane == "queued":
            backlogs[step.agent].push((step.rank, step.task_id))
            self.to_dispatch[step.agent] = None
        elif step.agent and step.lane == "mailed":
            backlogs[step.agent].mailed += 1
