"""What a run's receipts add up to. Only `lifecycle.apply` changes these."""

from typing import Any, Literal, NotRequired

from msgspec import Struct
from typing_extensions import TypedDict

from waybill.contracts.commits import Change, Commit, Pin
from waybill.contracts.receipt import Evidence, Finding, RunState, State
from waybill.contracts.talk import PartKind
from waybill.contracts.values import Files, Reference, Value

# What a step is to its parent. The run itself is the root step, whose id is empty.
Role = Literal[
    "run",
    "step",
    "item",
    "check",
    "decision",
    "approval",
    "budget",
    "delegate",
    "compensation",
    "pin",
    "publish",
    "rework",
]
# Where a step is on its way to a worker: in the ledger's backlog, in a mailbox, or with an owner.
Lane = Literal["queued", "mailed", "owned"]

SHARED = "shared:"  # starts the journal key of an effect that holds across runs
SCOPE = "scope:"  # starts the name of a hold that outlasts the attempt
WANTED = "wanted:"  # marks a scope that a step has long waited for


def task_id(run_id: str, step_id: str = "") -> str:
    return f"{run_id}/{step_id}"


class Part(TypedDict):
    """One step's change that has not been merged yet."""

    step: str
    commit: str
    diff: Reference
    stat: str
    verified: bool
    approved: bool


class Head(Commit):
    """A commit that later steps build on."""

    repo: str
    parts: list[Part]


class Merged(TypedDict):
    repo: str
    branch: str
    commit: str


class Question(TypedDict):
    """What a person is asked. An option such as `reassign AGENT` takes a word after it."""

    text: str
    options: list[str]
    subject: str  # the hash of what is shown
    changes: NotRequired[list[Part]]


class Returned(TypedDict):
    """Why a step was sent back."""

    round: int
    findings: list[Finding]
    previous: Value
    subject: str
    files: NotRequired[Files]


class Run(Struct, omit_defaults=True, gc=False):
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
    compensations: int = 0
    scheduled: str | None = None  # the tick
    version: int = 1  # of its plan
    forced: dict[str, int] = {}  # steps whose results from before a version may not be reused
    waited: float = 0.0  # seconds that do not count against a timeout
    restored: int = 0  # the project's counter at its last restore; its state versions go on from there
    gap: int = 0  # likewise, of the last restore that may have lost something
    in_doubt: list[str] = []  # effects that have a compensation and no known outcome

    @property
    def state(self) -> RunState:
        return self.outcome or (RunState.BLOCKED if self.asking and not self.moving else RunState.RUNNING)


class Step(Struct, omit_defaults=True, gc=False):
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
    computing: str | None = None  # what is being worked out for it, outside any transaction
    awaits: str | None = None  # the check, decision or compensation whose end it has yet to act on
    line: str | None = None  # while queued: the hold that it waits for, if not its agent
    passed: list[str] = []  # the lines that it has been moved to
    scout_for: str | None = None  # the line that stands still until this step moves on
    stopping: State | None = None  # how it ends once its children have

    inputs: dict[str, Value] = {}  # the run's
    item: Value | None = None
    index: int | None = None
    input: Value | None = None
    input_files: Files = {}
    part: PartKind | None = None  # in the run's conversation
    role_hash: str | None = None  # of the role that the plan gives its agent
    function: str | None = None
    output: Value | None = None
    files: Files = {}
    records: Files = {}  # of its last attempt that was heard to end; evidence is not bound to them
    summary: str | None = None
    error: str | None = None
    evidence: list[Evidence] = []
    usage: dict[str, float] = {}  # its children's included

    agent: str | None = None  # who is asked; None for a step that only holds others
    handed_by: str | None = None  # still answers for the step, until `agent` accepts
    lane: Lane | None = None
    rank: int = 0  # its place in the backlog
    dispatch: int = 0
    mailed_at: float = 0.0  # set by a service, for its metrics
    began_at: float = 0.0  # this and the next two are set only for traces
    granted_at: float = 0.0
    was_reopened: bool = False
    revision: str | None = None
    timeout_seconds: float = 0.0
    owner: str | None = None  # the worker of the open or last attempt
    epoch: int = 0
    granted_on: str | None = None  # the accept or ticket that the grant names
    attempts: int = 0  # all that may have started
    charged: int = 0  # those that count towards max_attempts
    losses: int = 0
    rejections: int = 0
    bounces: int = 0
    handoffs: int = 0
    unsafe: bool = False  # not safe to repeat
    asked_about_gap: int = 0  # the gap of its run in which a person was told that it may have run
    unheard: dict[str, str] = {}  # closed attempts that may still run: epoch to actor
    unheard_since: dict[str, int] = {}  # the generation of those that an earlier one left
    open_effects: list[str] = []  # journal keys with an intent and no result
    effect: str | None = None  # the journal key that a decision or compensation is about
    effect_stamp: int = 0

    open_children: int = 0
    helpers: int = 0  # children added while running: checks, decisions, delegations, compensations
    retried_at: int = 0  # the position of the last decision to try it again
    item_count: int = 0
    pages: list[Value] = []  # the items, cut once
    opened: int = 0  # pages whose steps exist
    parts: list[Value] = []  # the outputs of the pages joined so far
    unverified_items: int = 0
    stopped: int = 0  # children told to stop so far
    compensated: int = 0
    compensation_floor: int = 0  # those up to here belong to an earlier abort
    to_redo: list[str] = []  # steps whose effects were undone
    stopped_by: str | None = None  # the step whose stop condition ended the run
    members: list[str] = []  # an item's steps
    failed_items: int = 0

    form: dict[str, Any] | None = None
    use_defaults: bool = False
    approved: str | None = None  # the hash of what a person allowed it to do
    review: Returned | None = None
    decisions: int = 0

    keys: list[str] = []
    holds: dict[str, float] = {}  # while mailed or owned; see also `lines.move`
    pauses: int = 0
    budget: dict[str, float] = {}
    peak: dict[str, float] = {}  # the most that one attempt under its budget has used
    clock_started: float | None = None  # on the run's clock, which leaves out its waits
    budget_question: str | None = None
    allowance: dict[str, float] = {}  # reserved for its attempt
    wants: dict[str, float] = {}  # the least that its next attempt needs
    provisional: dict[str, dict[str, float]] = {}  # charged for unheard attempts, by epoch

    pins: dict[str, Pin] = {}  # the run's
    merged: list[Merged] = []  # the run's: where it has left each branch
    repo: str | None = None
    writes: list[str] = []
    heads: list[Head] = []  # what it builds on; for a finished group, what its steps have made
    change: Change | None = None  # its commit, or the draft that its next attempt goes on from
    into: str | None = None  # a merge step's branch
    merging: Head | None = None  # what a merge step takes, or a rework mends
    remerges: int = 0

    generation: int = 1  # the plan version that made it
    ran_in: int = 1  # the last plan version in which it, or a step of its, really ran
    fresh_after: int = 0  # results from before this plan version may not be reused for it
    renew: bool = False  # once superseded, it starts again
    origin: str | None = None  # its fingerprint, if it has since changed hands
    kept_evidence: list[Evidence] = []  # what came with a reused result

    @property
    def task_id(self) -> str:
        return f"{self.run_id}/{self.id}"

    @property
    def waits_in(self) -> str:
        """The line that it stands in while queued."""
        return self.line or self.agent or ""

    @property
    def waits_for_own_run(self) -> bool:
        """For a budget or a scope that only another of its run's steps, or a person, can free."""
        if self.line and self.line.startswith((SCOPE, WANTED)):
            return self.line.partition(":")[2].startswith(f"{self.run_id}/")
        return self.line is not None and self.line.partition(":")[0] not in ("agent", "key", "gate")

    def helper_id(self, number: int) -> str:
        return f"{self.id}:{number}"

    @property
    def scopes(self) -> dict[str, float]:
        return {name: amount for name, amount in self.holds.items() if name.startswith(SCOPE)}

    @property
    def actor(self) -> str:
        """Its owner, as receipts name it."""
        return f"{self.agent}@{self.owner}"


class CallRecord(Struct, omit_defaults=True, gc=False):
    """A line of a run's journal."""

    run_id: str
    key: str  # starts with `effect:`, `shared:`, `undo:`, `checkpoint:`, `delegate:` or `result:`
    state: Literal["intended", "unknown", "absent", "done", "undone"]
    step_id: str = ""
    epoch: int = 0
    number: int = 0
    stamp: int = 0  # orders records across runs
    value: Value | None = None
    idempotent: bool = False
    compensation: dict[str, Any] | None = None
    change: Change | None = None  # a checkpoint's edits
    children: list[str] = []
    undoes: str | None = None
    result: dict[str, Any] | None = None  # what a superseded step had produced
    fingerprint: str = ""  # of that step
    place: str = ""  # the hash of the items that it worked for
    cut_short: bool = False  # it is not safe to repeat, and had begun

    @property
    def shared(self) -> bool:
        return self.key.startswith(SHARED)
