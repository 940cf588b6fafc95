"""Describes a few steps of a run, and reads only the others that their descriptions name."""

from collections.abc import Iterable, Iterator

from waybill.contracts.receipt import State
from waybill.core.graph import Graph
from waybill.core.scope import member_id
from waybill.core.state import Run, Step
from waybill.operations.backend import Backend
from waybill.operations.describing import Describer, describer_of
from waybill.operations.results import StepResult

MAX_READ_PREDECESSORS = 50
MAX_COUNTED = 10_000


class Excerpt:
    def __init__(self, run: Run, graph: Graph, steps: dict[str, Step], describer: Describer) -> None:
        self.run = run
        self.graph = graph
        self.steps = steps
        self._describer = describer

    def whole(self, step_id: str) -> StepResult:
        step = self.steps[step_id]
        described = self._describer.describe(step)
        if step.waiting_on and not step.closed and not _predecessors(self.graph, step):
            described.reason = f"waits for {step.waiting_on:,} earlier step{'s' * (step.waiting_on > 1)}"
        return described

    def brief(self, step_id: str) -> StepResult:
        """Without what may be large."""
        return self.whole(step_id).model_copy(
            update={"output": None, "output_ref": None, "files": {}, "live_output": None}
        )


def _predecessors(graph: Graph, step: Step) -> tuple[str, ...]:
    node = graph.nodes.get(step.node)
    return node.needs if node and len(node.needs) <= MAX_READ_PREDECESSORS else ()


async def asking_beneath(backend: Backend, run: Run, step_ids: list[str]) -> dict[str, int]:
    """How many questions are open among each one's items and members, whose waits its own state does not show."""
    tasks = await backend.ledger.browsing.timed(State.BLOCKED, run.id, MAX_COUNTED) if run.asking else []
    asked = [task.partition("/")[2] for task in tasks]
    return {each: sum(other.startswith((f"{each}[", f"{each}.")) for other in asked) for each in step_ids}


async def excerpt(backend: Backend, run: Run, step_ids: Iterable[str]) -> Excerpt:
    graph, wanted = await backend.graph(run), set(step_ids)

    def related(step: Step) -> Iterator[str]:
        yield from (other for other in (step.parent, step.awaits, step.budget_question) if other is not None)
        if step.waiting_on and step.id in wanted:
            group = Step(run.id, step.parent or "")
            yield from (member_id(group, name) for name in _predecessors(graph, step))

    snapshot = await backend.ledger.browsing.steps(run.id, wanted, related)
    describer = await describer_of(backend, graph, snapshot)
    return Excerpt(snapshot.run, graph, {step.id: step for step in snapshot.steps}, describer)
