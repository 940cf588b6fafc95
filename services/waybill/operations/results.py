"""What operations say about a run."""

from typing import Any, Literal, NamedTuple

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.plan import Fallback
from waybill.contracts.receipt import ChainedReceipt, Evidence, Finding, RunState, State
from waybill.contracts.values import Files, Reference
from waybill.core.state import Part


class Submitted(Message):
    id: str


class SubmittedMany(Message):
    ids: list[str]


class Output(Message):
    output: Any = None
    output_ref: Reference | None = Field(default=None, description="Set while a large output is yet to be fetched")
    files: Files = Field(default_factory=dict)


class OpenQuestion(Message):
    step_id: str = Field(description="The step to answer")
    kind: Literal["approval", "form", "check", "decision", "budget"]
    text: str
    options: list[str]
    form: dict[str, Any] | None = Field(default=None, description="The fields to fill in, in place of options")
    changes: list[Part] = Field(default=[], description="The commits that it is about; each diff is an artifact")
    subject: str = Field(description="The hash of what is shown")
    command: str = Field(description="Answers with the first option")
    expires_at: float
    fallback: Fallback = Field(description="What happens then")


class BudgetLine(Message):
    limit: float
    used: float | None = Field(description="Null for concurrency, and for the timeout of a step that has ended")


class StepCommit(Message):
    repo: str
    id: str
    base: str
    diff: Reference
    stat: str


class Branch(Message):
    """Where the run has left a branch."""

    repo: str
    branch: str
    commit: str
    place: str = Field(description="The repository's URL or path")
    pinned: str = Field(description="The commit that the run started from")


class StepResult(Output):
    state: State
    attempts: int
    error: str | None
    parent: str | None = None
    title: str | None = None
    summary: str | None = None
    final: bool = Field(description="DONE is final only for a step that has no check")
    agent: str | None = None
    worker: str | None = Field(default=None, description="Of the open or last attempt")
    epoch: int | None = None
    progress: str | None = None
    live_output: str | None = Field(default=None, description="The end of what its running attempt or check prints")
    records: Files = Field(default_factory=dict, description="Of its last attempt; `records` lists its checks' too")
    reason: str | None = Field(default=None, description="Why it waits, or was skipped or cancelled")
    writes: list[str] = []
    commit: StepCommit | None = None
    checks: list[Evidence]
    question: OpenQuestion | None = None
    usage: dict[str, float] = Field(description="With that of the steps beneath it")
    budget: dict[str, BudgetLine]
    round: int = Field(description="Above 1 once a check has sent it back")
    findings: list[Finding] = Field(description="What it was last sent back with")
    tolerated: int = Field(description="Items of a for_each that failed, within its `tolerate`")
    version: int = Field(description="The plan version that its work belongs to")
    reused: bool = Field(description="A new plan version started it again, and its earlier result stood")


class RunResult(Output):
    id: str
    state: RunState
    name: str | None = None
    error: str | None = None
    seq: int = Field(description="Of its last receipt")
    version: int = Field(default=1, description="Of its plan")
    reason: str | None = Field(default=None, description="Why a stop condition ended it")
    usage: dict[str, float] = Field(default_factory=dict)
    budget: dict[str, BudgetLine] = Field(default_factory=dict)
    undriven: bool = Field(default=False, description="It is open, and no embedded process drives it")
    questions: list[OpenQuestion] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list, description="What holds it up until someone acts")
    branches: list[Branch] = Field(default_factory=list, description="Given once the run has ended, or with its steps")
    steps: dict[str, StepResult] | None = None


class Answered(RunResult):
    answered: list[str] = Field(description="The steps that took the answer")
    left: dict[str, str] = Field(description="Beneath a for_each: the steps that did not, and why")


class RunResults(Message):
    runs: list[RunResult]


class ReceiptPage(Message):
    receipts: list[ChainedReceipt] = Field(description="Empty at the end")


class Transition(NamedTuple):
    """The little of a receipt that a view of progress needs."""

    seq: int
    step_id: str
    kind: str
    state: State
    final: bool
    agent: str | None  # if it has just been given one
    parent: str | None  # if it has just been created
    note: str | None


class TransitionPage(Message):
    transitions: list[Transition]
    seq: int = Field(description="Of the last receipt that was read; ask again after it")
    more: bool


class Replayed(Message):
    id: str
    receipts: int | None = Field(description="Null if the chain is broken")
    equal: bool
    differences: list[str]
