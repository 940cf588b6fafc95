"""The envelopes that the orchestrator and workers exchange."""

from typing import Annotated, Any, Literal

from pydantic import Field, SerializeAsAny

from waybill.contracts.calls import Call, CallAnswer, Message, Usage
from waybill.contracts.commits import Change, Commit, CommitId
from waybill.contracts.fields import QueueName
from waybill.contracts.limits import (
    MAX_ERROR_CHARS,
    MAX_FILES_PER_STEP,
    MAX_RECORDS_PER_ATTEMPT,
    MAX_SPARE_TICKETS,
    MAX_SUMMARY_CHARS,
)
from waybill.contracts.receipt import Finding
from waybill.contracts.talk import Brief
from waybill.contracts.values import Files, Value

SCHEMA_VERSION = "1.0"
ORCHESTRATOR = "orchestrator"

Id = Annotated[str, Field(pattern=r"^[^\x00]*$", min_length=1, max_length=1024)]
MessageId = Annotated[str, Field(pattern=r"^[!-~]{1,200}$")]
WorkerId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,128}$")]
Count = Annotated[int, Field(ge=0, lt=2**53)]


class Header(Message):
    schema_version: str = Field(pattern=r"^1\.\d+$")
    message_id: MessageId = Field(description="Removes duplicates; a repeat keeps its id and payload")
    project: QueueName
    task_id: Id = Field(description="RUN/STEP")
    run_id: Id
    step_id: Id
    dispatch: Count = Field(description="Names one request and the attempt that may follow; replies echo it")
    sender: Id = Field(description="An agent or `orchestrator`. It must agree with the channel's login")
    recipient: Id
    parent_task_id: Id | None = None
    correlation_id: Id | None = Field(default=None, description="Spans one hand-off, from request to settled")
    causation_id: MessageId | None = Field(default=None, description="The message that this one answers")
    plan_version: Count | None = None
    state_version: Count | None = None
    owner_epoch: Count | None = None
    deadline: float | None = None
    budget_ref: str | None = None
    input_ref: Value | None = None
    input_hash: str | None = None
    evidence_refs: list[str] | None = None
    authorization_ref: str | None = Field(default=None, description="A request's token for its attempt's artifacts")
    reply_to: WorkerId | None = None
    traceparent: str | None = None


class Review(Message):
    """Why the step has come back."""

    round: int = Field(description="2 for the first return")
    findings: list[Annotated[Finding, SerializeAsAny()]]  # keeps a null `evidence`
    previous: Value = Field(description="The output that failed its check")
    files: Files = Field(default={}, description="Those that came with that output")


class Checkout(Message):
    """The worktree of one attempt: the pinned commit, with `starts` merged into it."""

    name: str = Field(description="One of the team's `repos`")
    commit: CommitId = Field(description="Pinned for the whole run")
    branch: str | None = Field(default=None, description="The branch that the commit was pinned from")
    starts: list[Commit] = []
    resolve: Commit | None = Field(default=None, description="Merged in last, with its conflicts left in the files")
    draft: Change | None = Field(default=None, description="An earlier round's or agent's edits, to go on from")
    writes: list[str] = Field(default=[], description="What it may change; with none, it is read-only")
    title: str | None = Field(default=None, description="The subject of its commit")


class RequestBody(Message):
    revision: str = Field(description="The agent definition that the orchestrator expects")
    attempt: int
    timeout_seconds: float
    lease_seconds: float = Field(gt=0, description="The worker beats five times in this period")
    requires: list[str] = []
    files: Files = {}
    purpose: Literal["work", "check"] = "work"
    function: str | None = Field(default=None, description="A compensation to call in place of the agent's function")
    suspect: bool = Field(default=False, description="An earlier attempt was lost with its worker")
    apart: bool = Field(default=False, description="It must not share a worker with another suspect")
    api_urls: list[str] | None = Field(default=None, description="Where to move artifacts; to be tried in order")
    repo: Checkout | None = None
    review: Review | None = None
    brief: Brief | None = None
    allowance: Usage | None = Field(default=None, description="What is reserved for it, in each unit that has a limit")
    scheduled: str | None = Field(default=None, description="The tick, if a schedule started the run")
    output_schema: dict[str, Any] | None = Field(default=None, description="For a model: the step's `schema` check")


class Request(Header):
    """With an `owner_epoch` it is its own grant, good only for a ticket of the report that `causation_id` names."""

    kind: Literal["step.request"]
    input_ref: Value
    body: RequestBody


class Grant(Header):
    kind: Literal["step.grant"]
    owner_epoch: Count
    timeout_seconds: float = Field(description="In place of the request's, since a run's time may be running out")


class Revoke(Header):
    kind: Literal["step.revoke"]
    unwanted: bool | None = Field(default=None, description="The step was stopped: no attempt will take up its work")


class Settled(Header):
    kind: Literal["step.settled"]


class CallResult(Header):
    kind: Literal["call.result"]
    body: CallAnswer


class FromWorker(Header):
    reply_to: WorkerId


class Accept(FromWorker):
    kind: Literal["step.accept"]


class RejectBody(Message):
    reason: Literal["busy", "crowded", "capability", "revision"]
    detail: str = Field(default="", max_length=MAX_ERROR_CHARS)


class Reject(FromWorker):
    kind: Literal["step.reject"]
    body: RejectBody


class Progress(Message):
    """A report that overtakes earlier ones carries them."""

    started_at: float
    accepted_at: float | None = Field(default=None, description="The accept of a request that came with its grant")
    usage: Usage = Field(default={}, description="The attempt's total so far")


class FromOwner(FromWorker):
    owner_epoch: Count


class Started(FromOwner):
    kind: Literal["step.started"]
    body: Progress


class CallBody(Progress):
    number: Count = Field(description="Rises with each call of the attempt")
    call: Call


class CallRequest(FromOwner):
    kind: Literal["call.request"]
    body: CallBody


class Ending(Progress):
    """Sent once the attempt's processes have stopped working."""

    slept_seconds: float | None = Field(default=None, ge=0, description="How long its machine was suspended")
    ticket: bool = Field(default=False, description="The slot is kept for one request, until this report is settled")
    spare_tickets: int | None = Field(
        default=None, ge=0, le=MAX_SPARE_TICKETS, description="Free slots that are kept likewise, beside the `ticket`"
    )
    records: Files | None = Field(
        default=None, max_length=MAX_RECORDS_PER_ATTEMPT, description="Logs and the like; no part of the result"
    )


class DoneBody(Ending):
    output: Value
    files: Files = Field(default={}, max_length=MAX_FILES_PER_STEP)
    summary: str | None = Field(default=None, max_length=MAX_SUMMARY_CHARS)
    change: Change | None = None


class Done(FromOwner):
    kind: Literal["step.done"]
    body: DoneBody


# transient, timeout and crashed use up an attempt and are retried.
# stopped (by a revoke or a shutdown) and exhausted (it spent past its allowance) cost none.
FailureReason = Literal["error", "transient", "timeout", "crashed", "stopped", "exhausted"]


class FailedBody(Ending):
    reason: FailureReason
    error: str = Field(max_length=MAX_ERROR_CHARS)
    retry_after_seconds: float | None = Field(default=None, ge=0, description="Pauses the agent on every worker")


class Failed(FromOwner):
    kind: Literal["step.failed"]
    body: FailedBody


class HandoffBody(Ending):
    agent: Id
    input: Value | None = Field(default=None, description="Default: the step's input")
    change: Change | None = None


class Handoff(FromOwner):
    kind: Literal["step.handoff"]
    body: HandoffBody


Order = Request | Grant | Revoke | Settled | CallResult
Report = Accept | Reject | Started | CallRequest | Done | Failed | Handoff
Envelope = Annotated[Order | Report, Field(discriminator="kind")]
