"""A receipt is one fact about a run. Applied in order, a run's receipts are its state."""

from enum import StrEnum
from typing import Any, NotRequired

from msgspec import Struct, json
from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from waybill.contracts.values import Files, Reference


class State(StrEnum):
    PENDING = "PENDING"
    REQUESTED = "REQUESTED"
    ACKNOWLEDGED = "ACKNOWLEDGED"
    WORKING = "WORKING"
    DONE = "DONE"
    VERIFIED = "VERIFIED"
    BLOCKED = "BLOCKED"
    FAILED = "FAILED"
    SKIPPED = "SKIPPED"
    CANCELLED = "CANCELLED"
    SUPERSEDED = "SUPERSEDED"


class RunState(StrEnum):
    RUNNING = "RUNNING"
    BLOCKED = "BLOCKED"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"


class Finding(TypedDict):
    problem: str
    evidence: str | None
    blocking: bool


class Evidence(TypedDict):
    """One check's verdict on the output, files and commit whose hash is `subject`."""

    check: str
    by: str
    subject: str
    passed: bool
    findings: list[Finding]
    commit: NotRequired[str]
    diff: NotRequired[Reference]
    records: NotRequired[Files]  # the checker's: its command, exit status and log, or its transcript


class Receipt(Struct, gc=False):
    """As the rules make and apply it. `ChainedReceipt` describes each field."""

    seq: int
    run_id: str
    step_id: str | None
    kind: str
    state: State | None
    actor: str
    owner_epoch: int | None
    at: str
    changes: dict[str, Any]
    facts: dict[str, Any]


# The one spelling of a receipt, which its hash is taken of.
receipt_json = json.Encoder().encode


class ChainedReceipt(BaseModel):
    model_config = ConfigDict(defer_build=True)

    seq: int = Field(description="Its place in the run, from 1; the last one is the run's state version")
    run_id: str
    step_id: str | None = Field(description="Null for the run itself")
    kind: str
    state: State | None = Field(description="The step's new state; null where it is no transition")
    actor: str = Field(description="`orchestrator`, `AGENT@WORKER`, `token:NAME`, or `user:LOGIN` with no server")
    owner_epoch: int | None
    at: str = Field(description="ISO 8601, in UTC")
    changes: dict[str, Any] = Field(description="The fields of the step that it sets")
    facts: dict[str, Any] = Field(description="What else it records")
    hash: str = Field(description="SHA-256 of the previous hash, in hex, and this receipt's compact JSON without it")
