"""What people and processes ask of the orchestrator. Each is applied whole, or raises Refused."""

from dataclasses import dataclass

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


@dataclass(frozen=True)
class Adopt:
    """An embedded process takes over from `previous`, which it has seen to be dead. Conflict if another was first."""

    run_id: str
    driver: str
    previous: str
    team_file: str | None = None


@dataclass(frozen=True)
class Cancel:
    run_id: str


@dataclass(frozen=True)
class Answer:
    """One of the options of the step's question, or of the decision that the step waits for."""

    run_id: str
    step_id: str
    text: str


Command = Submit | Adopt | Cancel | Answer
