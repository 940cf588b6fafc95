"""What the worker needs from every kind of agent."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from waybill.contracts.calls import Call, CallAnswer
from waybill.contracts.commits import Change
from waybill.contracts.envelope import FailureReason, Request
from waybill.contracts.values import Files, Reference, Value


@dataclass(frozen=True, slots=True)
class Succeeded:
    output: Value
    files: Files = field(default_factory=dict)
    summary: str | None = None
    change: Change | None = None


@dataclass(frozen=True, slots=True)
class Unsuccessful:
    reason: FailureReason
    error: str
    retry_after_seconds: float | None = None


@dataclass(frozen=True, slots=True)
class HandedOff:
    agent: str
    input: Value | None = None
    change: Change | None = None


Outcome = Succeeded | Unsuccessful | HandedOff


class Job(Protocol):
    """One granted attempt, as its agent sees it."""

    @property
    def request(self) -> Request: ...

    @property
    def epoch(self) -> int: ...

    @property
    def is_unwanted(self) -> bool:
        """It is being stopped, and no later attempt will take up what it began: it was cancelled, or timed out."""

    async def call(self, call: Call) -> CallAnswer:
        """Waits for the ledger, however long that takes. If the call ends the attempt, `run` is cancelled."""

    def add_usage(self, *, calls: float = 0, tokens: float = 0, cost_usd: float = 0) -> None: ...

    def stop_clock(self, seconds: float) -> None:
        """The timeout does not count the next `seconds`, in which an artifact is moved. Zero starts it again."""

    def set_progress(self, text: str) -> None: ...

    def set_output(self, tail: str) -> None: ...

    def add_span(self, name: str, seconds: float, attributes: dict[str, Any], error: str | None) -> None:
        """A model or tool call that has just ended, for the run's trace."""

    def add_record(self, name: str, file: Reference) -> None:
        """It travels with the attempt's ending, whatever that is."""


class Agent(Protocol):
    async def start(self) -> None:
        """Get ready to run. Raises Refused if the function cannot be imported or the program is not found."""

    async def run(self, job: Job) -> Outcome:
        """Never raises for what user code does. If cancelled, every process of the attempt is dead before it ends."""

    async def close(self) -> None: ...
