"""What `replan` and `retry` take and give."""

from typing import Any, Literal

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.envelope import Id
from waybill.core.revision import Fate
from waybill.operations.requests import RunRequest
from waybill.operations.results import RunResult

Action = Literal["keep", "run", "maybe", "drop"]


class Revising(RunRequest):
    dry_run: bool = Field(default=False, description="Say what would happen, and change nothing")
    confirmed: bool = Field(default=False, description="Without it, a change that has `concerns` is refused")
    version: int | None = Field(default=None, description="From a dry run; refused if the run has another by now")


class ReplanRequest(Revising):
    plan: dict[str, Any]
    inputs: dict[str, Any] = Field(default={}, description="Those that are left out keep the run's values")
    defaults: dict[str, Any] = Field(default={}, description="Uploaded files, for inputs that the run does not have")


class RetryRequest(Revising):
    step_id: Id | None = Field(default=None, description="Run this again, whatever its result")


class Prospect(Message):
    fate: Fate
    action: Action = Field(description="`maybe` runs only where no earlier result stands")
    why: str


class Revised(Message):
    version: int = Field(description="Of the plan, before this change")
    changes: bool = Field(description="False if there is nothing to do")
    steps: dict[str, Prospect] = Field(description="The top-level steps; empty if the plan version stays")
    stops: list[str] = Field(description="The steps whose running attempts are stopped")
    concerns: list[str] = Field(description="What needs confirming")
    answered: list[str] = Field(description="The failed steps whose decisions are answered with `retry`")
    left: dict[str, str] = Field(description="Those that are not, and why")
    run: RunResult | None = Field(default=None, description="As it is afterwards; null for a dry run")
