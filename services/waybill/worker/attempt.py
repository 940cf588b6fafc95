"""What a worker knows about one dispatch, from its accept until it is settled."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from waybill.agents.base import Outcome, Succeeded, Unsuccessful
from waybill.contracts.envelope import FailureReason, Request
from waybill.contracts.values import Files


class Unanswered(NamedTuple):
    payload: bytes
    asked_at: float


@dataclass(slots=True, eq=False)
class Attempt:
    """Times are on the worker's waking clock, but for the two that it reports."""

    request: Request
    slot_taken_at: float  # when the mailbox last had its slot, or had no need of it
    phase: Literal["accepting", "running", "reporting"] = "accepting"
    slots: int = 1  # more while its report offers spare tickets
    filled: frozenset[int] = frozenset()  # the dispatches that have used its tickets
    epoch: int = 0
    accepted_at: float | None = None
    started_at: float = 0.0
    revoked: bool = False
    unwanted: bool = False
    stop_reason: tuple[FailureReason, str] | None = None
    unanswered: dict[str, Unanswered] = field(default_factory=dict)  # by message id
    repeats: int = 0
    calls: int = 0
    repeat_at: float | None = None
    announce_at: float | None = None
    deadline: float | None = None
    stopped_at: float = 0.0
    stopped_until: float | None = None  # its clock, while it moves an artifact
    planned_at: float | None = None  # its earliest entry in the protocol's agenda
    usage: dict[str, float] = field(default_factory=dict)
    allowance: dict[str, float] = field(default_factory=dict)
    extension: str | None = None  # its last call for a larger allowance
    is_overdrawn: bool = False
    timeout_seconds: float = 0.0
    awake_at_start: float = 0.0
    progress: str | None = None
    output: str | None = None
    records: Files | None = None

    @property
    def agent(self) -> str:
        return self.request.recipient

    def word_for(self, outcome: Outcome | None) -> str:
        """How it ended, for metrics and traces."""
        if outcome is None:
            return self.stop_reason[0] if self.stop_reason else "stopped"
        if isinstance(outcome, Unsuccessful):
            return outcome.reason
        return "done" if isinstance(outcome, Succeeded) else "handoff"

    @property
    def is_counting(self) -> bool:
        """Its timeout does not count the wait for an answer: an outage must not stop paid work."""
        return self.phase == "running" and not self.unanswered and self.stopped_until is None

    @property
    def due_at(self) -> float | None:
        clock_at = self.deadline if self.is_counting else None if self.unanswered else self.stopped_until
        times = (self.repeat_at, self.announce_at, clock_at)
        return min((at for at in times if at is not None), default=None)
