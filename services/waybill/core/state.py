"""What a run's receipts add up to. Only `lifecycle.apply` changes these."""

from dataclasses import dataclass, field
from typing import Any, Literal

from typing_extensions import TypedDict

from waybill.contracts.receipt import Evidence, RunState, State
from waybill.contracts.values import Files, Value

# What a step is to its parent. The run itself is the root step, whose id is empty.
Role = Literal["run", "step", "item", "check", "decision", "delegate", "compensation"]
# Where a step is on its way to a worker: in the ledger's backlog, in a mailbox, or with an owner.
Lane = Literal["queued", "mailed", "owned"]


def task_id(run_id: str, step_id: str = "") -> str:
    return f"{run_id}/{step_id}"


class Question(TypedDict):
    """What a person is asked. An option such as `reassign AGENT` takes a word after it."""

    text: str
    options: list[str]


@dataclass(slots=True)
class Run:
    id: str
    name: str | None = None
    plan_hash: str = ""
    created_at: str = ""
    updated_at: str = ""
    seq: int = 0
    hash: str = ""
    driver: str = ""  # the embedded process that drives it; empty on a fleet
    team_file: str | None = None  # where an embedded run found its team
    outcome: RunState | None = None
    moving: int = 0  # steps that need nobody's answer to go on
    asking: int = 0  # steps that wait for a person
    delegated: int = 0

    @property
    def state(self) -> RunState:
        return self.outcome or (RunState.BLOCKED if self.asking and not self.moving else RunState.RUNNING)


@dataclass(slots=True)
class Step:
    run_id: str
    id: str
    role: Role = "step"
    parent: str | None = None
    node: str = ""  # its definition in the plan; a step added while running has its parent's
    position: int = 0  # the seq of its first receipt
    state: State = State.PENDING
    closed: bool = False  # final. DONE is not, until its checks have run
    waiting_on: int = 0  # unfinished predecessors
    wake_at: float | None = None  # its timer
    reason: str | None = None  # why it waits or was skipped
    question: Question | None = None
    stopping: State | None = None  # how it ends once its children have

    inputs: dict[str, Value] = field(default_factory=dict)  # the run's
    item: Value | None = None
    index: int | None = None
    input: Value | None = None
    input_files: Files = field(default_factory=dict)
    function: str | None = None
    output: Value | None = None
    files: Files = field(default_factory=dict)
    summary: str | None = None
    error: str | None = None
    evidence: list[Evidence] = field(default_factory=list)
    usage: dict[str, float] = field(default_factory=dict)  # its children's included

    agent: str | None = None  # who is asked; None for a step that only holds others
    handed_by: str | None = None  # still answers for the step, until `agent` accepts
    lane: Lane | None = None
    rank: int = 0  # its place in the backlog
    dispatch: int = 0
    revision: str | None = None
    owner: str | None = None  # the worker of the open or last attempt
    epoch: int = 0
    granted_on: str | None = None  # the accept or ticket that the grant names
    attempts: int = 0  # all that may have started
    charged: int = 0  # those that count towards max_attempts
    losses: int = 0
    rejections: int = 0
    bounces: int = 0
    handoffs: int = 0
    ended_epochs: list[int] = field(default_factory=list)  # attempts that are known to have stopped
    unknown_effect: str | None = None

    open_children: int = 0
    helpers: int = 0  # children added while running: checks, decisions, delegations, compensations
    item_count: int = 0
    pages: list[Value] = field(default_factory=list)  # the items, cut once
    opened: int = 0  # pages whose steps exist
    parts: list[Value] = field(default_factory=list)  # the outputs of the pages joined so far
    unverified_items: int = 0
    stopped: int = 0  # children told to stop so far

    @property
    def task_id(self) -> str:
        return f"{self.run_id}/{self.id}"

    def helper_id(self, number: int) -> str:
        return f"{self.id}~{number}"


@dataclass(slots=True)
class CallRecord:
    """A line of a run's journal."""

    run_id: str
    key: str  # `effect:KEY`, `shared:KEY`, `checkpoint:STEP:KEY` or `delegate:STEP:KEY`
    state: Literal["intended", "unknown", "absent", "done", "undone"] = "done"
    step_id: str = ""
    epoch: int = 0
    number: int = 0
    stamp: int = 0  # orders records across runs
    value: Value | None = None
    idempotent: bool = False
    compensation: dict[str, Any] | None = None
    children: list[str] = field(default_factory=list)
