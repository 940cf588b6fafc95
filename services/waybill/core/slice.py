"""The part of a project's state that is at hand. A rule that needs more raises Missing, and is run again."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from waybill.core.backlog import Backlog
from waybill.core.graph import Graph, Node
from waybill.core.state import SHARED, CallRecord, Run, Step, task_id


class Need(NamedTuple):
    """A step comes with its ancestors, its run and its plan."""

    kind: Literal["step", "call", "backlog", "holds", "active"]
    key: str
    run_id: str = ""


class Missing(Exception):
    def __init__(self, *needs: Need) -> None:
        self.needs = needs


@dataclass
class Slice:
    """None stands for a row that is known not to exist."""

    project: str
    driver: str | None = ""  # whose runs are dispatched from here; None for nobody's
    counter: int = 0  # the source of ranks, dispatch numbers, epochs and stamps
    runs: dict[str, Run] = field(default_factory=dict)
    steps: dict[str, Step | None] = field(default_factory=dict)
    calls: dict[tuple[str, str], CallRecord | None] = field(default_factory=dict)
    graphs: dict[str, Graph] = field(default_factory=dict)
    backlogs: defaultdict[str, Backlog] = field(default_factory=lambda: defaultdict(Backlog))
    held: Counter[str] = field(default_factory=Counter)  # in billionths, so that sums of money stay exact
    paces: dict[str, float] | None = None  # when each rate or pause next lets an attempt start; loaded with `held`
    active: dict[str, list[str]] = field(default_factory=dict)  # by run: mailed, owned, holding or on a timer

    def next_number(self) -> int:
        self.counter += 1
        return self.counter

    def hold(self, holds: dict[str, float], sign: int) -> None:
        for name, amount in holds.items():
            self.held[name] += sign * round(amount * 1e9)
            if not self.held[name]:
                del self.held[name]

    def in_use(self, name: str) -> float:
        self.ready_at(name)
        return self.held[name] / 1e9

    def holds_of_kind(self, prefix: str) -> list[str]:
        self.ready_at("")
        return sorted(name for name in self.held if name.startswith(prefix))

    def ready_at(self, name: str) -> float:
        if self.paces is None:
            raise Missing(Need("holds", ""))
        return self.paces.get(name, 0.0)

    def backlog(self, line: str) -> Backlog:
        if not self.backlogs[line].loaded:
            raise Missing(Need("backlog", line))
        return self.backlogs[line]

    def find(self, task: str) -> Step | None:
        try:
            return self.steps[task]
        except KeyError:
            raise Missing(Need("step", task)) from None

    def step(self, run_id: str, step_id: str) -> Step:
        step = self.steps.get(f"{run_id}/{step_id}") or self.find(task_id(run_id, step_id))
        assert step is not None, f"run {run_id} has no step {step_id}"
        return step

    def several(self, run_id: str, step_ids: Iterable[str]) -> list[Step]:
        """Asks for all that are missing at once."""
        tasks = [task_id(run_id, step_id) for step_id in step_ids]
        if absent := [Need("step", task) for task in tasks if task not in self.steps]:
            raise Missing(*absent)
        return [step for task in tasks if (step := self.steps[task])]

    def lineage(self, step: Step) -> list[Step]:
        """The step, then its ancestors up to the root."""
        steps = [step]
        while step.parent is not None:
            steps.append(step := self.step(step.run_id, step.parent))
        return steps

    def graph(self, step: Step) -> Graph:
        return self.graphs[self.runs[step.run_id].plan_hash]

    def node(self, step: Step) -> Node:
        return self.graphs[self.runs[step.run_id].plan_hash].nodes[step.node]

    def call(self, run_id: str, key: str) -> CallRecord | None:
        """For a shared key, the newest record of any run."""
        scope = "" if key.startswith(SHARED) else run_id
        try:
            return self.calls[scope, key]
        except KeyError:
            raise Missing(Need("call", key, scope)) from None
