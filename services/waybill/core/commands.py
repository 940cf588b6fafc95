"""What people and processes ask of the orchestrator. Each is applied whole, or raises Refused."""

from dataclasses import dataclass

from waybill.contracts.plan import Budget
from waybill.contracts.values import Value
from waybill.core.graph import Graph


@dataclass(frozen=True)
class Submit:
    """Starts a run. The same id with the same plan and inputs changes nothing; with others it is a Conflict."""

    run_id: str
    graph: Graph
    inputs: dict[str, Value]
    driver: str = ""
    team_file: str | None = None
    scheduled: str | None = None  # the tick, where a schedule submits it


@dataclass(frozen=True)
class Adopt:
    """An embedded process takes over from `previous`, which it has seen to be dead. Conflict if another was first."""

    run_id: str
    driver: str
    previous: str
    team_file: str | None = None


@dataclass(frozen=True)
class Restore:
    """The ledger is a copy. A `complete` one holds all that ever happened."""

    run_id: str
    complete: bool


@dataclass(frozen=True)
class Cancel:
    run_id: str


@dataclass(frozen=True)
class Answer:
    """One of the options of the step's question, or of the question that the step waits for; or its form, filled in."""

    run_id: str
    step_id: str
    text: str
    verdict: bool = False  # it comes from `approve` or `deny`, so it is never a form's value
    subject: str | None = None  # the hash, or its start, of what the person saw
    key: str | None = None  # once an answer with this key is taken, a repeat changes nothing


@dataclass(frozen=True)
class SetBudget:
    """Replaces the given limits of the run, or of one of its steps."""

    run_id: str
    step_id: str
    limits: Budget


@dataclass(frozen=True)
class Replan:
    """A new plan version; with the same plan and inputs, it tries again what failed or was cancelled."""

    run_id: str
    graph: Graph
    inputs: dict[str, Value]
    version: int  # the one that it replaces; Conflict if the run has moved on
    redo: str | None = None  # a step to run again, whatever its result
    confirmed: bool = False  # of a change of goal or permissions
    tries_again: bool = True  # false for a message, which leaves what failed, was cancelled or was undone as it is


@dataclass(frozen=True)
class Say:
    """A message to the run's commander, or to the agent of one step. The same key again changes nothing."""

    run_id: str
    key: str
    text: str
    step_id: str | None = None


Command = Submit | Adopt | Restore | Cancel | Answer | SetBudget | Replan | Say
