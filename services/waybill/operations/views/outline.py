"""A run as a graph that can be drawn."""

from collections import Counter

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.envelope import Id
from waybill.contracts.errors import NotFound
from waybill.contracts.receipt import RunState, State
from waybill.core.graph import Node
from waybill.core.scope import member_id
from waybill.core.state import Run, Step
from waybill.operations.backend import Backend
from waybill.operations.describing import budget_of
from waybill.operations.requests import RunRequest
from waybill.operations.results import BudgetLine, StepResult
from waybill.operations.views.excerpts import asking_beneath, excerpt
from waybill.operations.views.folding import fold


class OutlineRequest(RunRequest):
    within: Id | None = Field(default=None, description="An item of a for_each over `steps`; by default the run")


class OutlineBox(Message):
    id: str = Field(description="Of its first step")
    last: str = Field(description="Of its last step")
    first: int = Field(description="Its place among its siblings, as `run/members` takes it")
    count: int = Field(description="Above 1 for steps that are folded together")
    needs: list[int] = Field(description="The boxes that it waits for, by their place in the list")
    agent: str | None
    fans_out: bool
    step: StepResult | None = Field(description="Without its output; null if folded, or not created yet")
    total: int = Field(description="Its steps, or the items of its for_each")
    tally: dict[State, int] = Field(description="Of those that exist")
    asking: int = Field(description="The questions that are open beneath it")


class Outline(Message):
    id: str
    name: str | None
    goal: str | None
    state: RunState
    seq: int
    version: int
    created_at: str
    updated_at: str
    undriven: bool
    stopping: bool
    error: str | None
    reason: str | None = Field(description="Why a stop condition ended it")
    usage: dict[str, float]
    budget: dict[str, BudgetLine]
    boxes: list[OutlineBox]


async def group_of(backend: Backend, run_id: str, within: str | None) -> tuple[Run, Step, Node]:
    run, group = await backend.ledger.history.step(run_id, within or "")
    node = (await backend.graph(run)).nodes.get(group.node)
    if node is None or not node.children or group.role not in ("run", "item"):
        raise NotFound(f"step {group.id!r} of run {run.id!r} is not an item that holds steps")
    return run, group, node


async def outline(backend: Backend, request: OutlineRequest) -> Outline:
    """A run's steps and what each waits for. A for_each is one box, and so are siblings that are too many to draw."""
    run, group, node = await group_of(backend, request.run_id, request.within)
    browsing, folded = backend.ledger.browsing, fold(node)
    single = [member_id(group, box.names[0]) for box in folded if len(box.names) == 1]
    found = await excerpt(backend, run, ["", *single])
    together = [member_id(group, name) for box in folded if len(box.names) > 1 for name in box.names]
    states = await browsing.states(run.id, together) if together else {}
    boxes, asking = [], await asking_beneath(backend, run, single)
    for first, names, needs in folded:
        ids, specs = [member_id(group, name) for name in names], [node.children[name].spec for name in names]
        step = found.steps.get(ids[0]) if len(ids) == 1 else None
        fans_out, agents = len(ids) == 1 and specs[0].for_each is not None, {spec.agent for spec in specs}
        if step and step.item_count:
            tally = await browsing.tally(run.id, f"{step.id}[")
        elif step:
            tally = {} if fans_out else {step.state: 1}
        else:
            tally = Counter(states[each] for each in ids if each in states)
        boxes.append(
            OutlineBox(
                id=ids[0],
                last=ids[-1],
                first=first,
                count=len(ids),
                needs=needs,
                agent=step.agent if step and step.agent else agents.pop() if len(agents) == 1 else None,
                fans_out=fans_out,
                step=found.brief(step.id) if step else None,
                total=(step.item_count if step else 0) if fans_out else len(ids),
                tally=tally,
                asking=asking.get(ids[0], 0),
            )
        )
    run, root = found.run, found.steps[""]
    return Outline(
        id=run.id,
        name=run.name,
        goal=found.graph.plan.goal,
        state=run.state,
        seq=run.seq,
        version=run.version,
        created_at=run.created_at,
        updated_at=run.updated_at,
        undriven=backend.is_undriven(run),
        stopping=root.stopping is not None,
        error=root.error,
        reason=root.reason if root.stopped_by else None,
        usage=root.usage,
        budget=budget_of(run, root),
        boxes=boxes,
    )
