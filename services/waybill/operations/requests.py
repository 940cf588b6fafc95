"""What each operation takes."""

import secrets
import time
from typing import Annotated, Any

from pydantic import Field, ValidationError

from waybill.contracts.envelope import Count, Id
from waybill.contracts.errors import Refused
from waybill.contracts.fields import Document, QueueName, RunId, Seconds
from waybill.contracts.limits import MAX_LONG_POLL_SECONDS, MAX_RUNS_PER_REQUEST
from waybill.contracts.plan import Budget
from waybill.core.encoding import shorten

Limit = Annotated[int, Field(ge=1, le=10_000)]
Subject = Annotated[str, Field(pattern=r"^[0-9a-f]{8,64}$")]


def new_run_id() -> str:
    return f"{time.strftime('%m%d', time.gmtime())}-{secrets.token_hex(6)}"


def refusal(error: ValidationError) -> Refused:
    """For a request that does not fit its operation."""
    faults = []
    for fault in error.errors()[:10]:
        place, cause = ".".join(map(str, fault["loc"])) or "the request", fault["msg"].removeprefix("Value error, ")
        is_misshapen = fault["type"] in ("string_pattern_mismatch", "string_too_long")
        if is_misshapen and place.endswith(("run_id", "id")) and place != "step_id":
            cause = "an id has up to 128 letters, digits and _ . @ : + -, and starts with a letter or digit"
        shown = f" {shorten(ascii(fault['input']), 80)}" if fault["type"].startswith("string") else ""
        faults.append(f"{place}{shown}: {cause}")
    return Refused("\n".join(faults))


class Nothing(Document):
    pass


class NewRun(Document):
    id: RunId = Field(default_factory=new_run_id, description="The same id, plan and inputs are the same run")
    inputs: dict[str, Any] = Field(default={}, description="A file is `name`, `sha256` and `size`; upload it first")


class SubmitRequest(NewRun):
    plan: dict[str, Any]


class SubmitManyRequest(Document):
    plan: dict[str, Any]
    runs: list[NewRun] = Field(min_length=1, max_length=MAX_RUNS_PER_REQUEST)


class RunRequest(Document):
    run_id: RunId


class StatusRequest(RunRequest):
    steps: bool = Field(default=True, description="Without its steps, a run of any size is quick to read")


class Waiting(Document):
    seconds: float = Field(default=30, ge=0, le=MAX_LONG_POLL_SECONDS, description="Then it answers, RUNNING or not")
    steps: bool = Field(default=False, description="Include the steps, once the run has stopped")
    until_undriven: bool = Field(default=False, description="Answer at once if no embedded process drives the run")


class WaitRequest(Waiting, RunRequest):
    pass


class WaitManyRequest(Waiting):
    run_ids: list[RunId] = Field(min_length=1, max_length=MAX_RUNS_PER_REQUEST)


class OutputRequest(RunRequest):
    step_id: Id | None = None


class ReceiptsRequest(RunRequest):
    after: Count = Field(default=0, description="The `seq` of the last receipt that the caller has")


class AnswerRequest(RunRequest):
    step_id: Id
    text: Annotated[str, Field(min_length=1)]
    verdict: bool = Field(default=False, description="It is `approve` or `deny`, and never a form's value")
    subject: Subject | None = Field(default=None, description="The question's, or its start; refused if it has changed")
    key: RunId | None = Field(default=None, description="Makes it safe to repeat: it cannot answer a later question")


class BudgetRequest(RunRequest):
    step_id: Id | None = None
    limits: Budget = Field(description="Units that are left out keep their limits")


class ListRequest(Document):
    limit: Limit = 20


class LetterRequest(Document):
    letter_id: Id


class ApplyTeamRequest(Document):
    team: dict[str, Any]
    rotate: list[QueueName] = Field(default=[], description="Agents whose logins get a new password")


class PruneRequest(Document):
    runs: bool = Field(default=False, description="Also remove runs that ended before `older_than`")
    unmerged: bool = Field(default=False, description="Even those with commits that were never merged")
    older_than: Seconds | None = Field(default=None, description="For messages, the default is a day")
