"""What happens to a run, other than a command."""

from dataclasses import dataclass
from typing import Any, Literal

from waybill.contracts.envelope import Report
from waybill.contracts.topology import Speaker
from waybill.core.commands import Command


@dataclass(frozen=True, slots=True)
class Received:
    report: Report
    speaker: Speaker
    repeat: bool = False  # the inbox has it already
    objection: str | None = None  # why a call is to be refused


@dataclass(frozen=True, slots=True)
class Due:
    """The step's timer may have come."""

    task_id: str


@dataclass(frozen=True, slots=True)
class Computed:
    task_id: str
    label: str
    result: Any  # or the StepError that it ended with


@dataclass(frozen=True, slots=True)
class Overdue:
    """What a sweep found about one dispatch. It is ignored if the step has moved on."""

    task_id: str
    dispatch: int
    finding: Literal["lost", "timed_out", "unclaimed", "unserved", "team_changed"]


@dataclass(frozen=True, slots=True)
class Stray:
    """A heartbeat lists an attempt that the sweep did not find open."""

    task_id: str
    dispatch: int
    agent: str
    worker: str


@dataclass(frozen=True, slots=True)
class Unproven:
    """A request names an artifact that an agent's output chose, and that its run never had."""

    task_id: str
    dispatch: int
    sha256: str


@dataclass(frozen=True, slots=True)
class Backlogged:
    """Another process may have queued steps in this line, or let go of what they wait for."""

    line: str


@dataclass(frozen=True, slots=True)
class Asked:
    """A command, with the actor who gave it: `token:NAME` or `user:LOGIN`."""

    command: Command
    actor: str


Event = Asked | Received | Due | Computed | Overdue | Stray | Unproven | Backlogged | Command
