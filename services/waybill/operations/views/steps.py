"""One step in full, and pages of steps in brief."""

from typing import Annotated, Any, Literal

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.envelope import Count, Id
from waybill.contracts.receipt import State
from waybill.contracts.values import Files, Value
from waybill.core.scope import member_id
from waybill.core.state import Merged, Role
from waybill.ledger.browsing import Having
from waybill.operations.backend import Backend
from waybill.operations.listings import Activity
from waybill.operations.lists import ListedStep
from waybill.operations.overview import activity_of
from waybill.operations.requests import RunRequest
from waybill.operations.results import StepResult
from waybill.operations.views.excerpts import asking_beneath, excerpt
from waybill.operations.views.folding import in_order
from waybill.operations.views.outline import group_of

LIVE_ATTEMPTS = 8
READ_HELPERS = 10

PageSize = Annotated[int, Field(ge=1, le=200)]


class StepRequest(RunRequest):
    step_id: Id | None = Field(default=None, description="By default the run itself")


class StepDetail(StepResult):
    id: str
    role: Role
    input: Value | None = Field(description="As the agent got it")
    inputs: dict[str, Value] = Field(description="The run's")
    merged: list[Merged] = Field(description="Where the run has left each branch")
    input_files: Files
    item: Value | None
    check_records: Files = Field(description="What its latest checks kept, as `CHECK AGENT NAME`")
    tally: dict[State, int] = Field(description="Of a for_each's items")
    items: int
    holds_steps: bool = Field(description="It is the run, or an item of a for_each over `steps`")
    helpers: int = Field(description="Its checks, decisions, approvals and delegated steps")
    attempts_now: list[Activity] = Field(description="For the run: the newest attempts that say or print something")
    definition: dict[str, Any] | None = Field(description="From the plan, without its `steps` and a written-out list")


class MembersRequest(RunRequest):
    step_id: Id | None = Field(default=None, description="By default the run")
    which: Literal["members", "items", "helpers", "all"] = Field(default="members", description="`all` is the run's")
    state: State | None = None
    having: Having | None = None
    first: Count = Field(default=0, description="With `count`: only the members of this box of the outline")
    count: Count = 0
    offset: Count = 0
    limit: PageSize = 50


class MemberPage(Message):
    steps: list[ListedStep] = Field(description="Without their outputs")
    asking: dict[str, int] = Field(description="The questions that are open beneath each")
    more: bool


async def show_step(backend: Backend, request: StepRequest) -> StepDetail:
    """A step with its input, output, evidence and definition."""
    run, step = await backend.ledger.history.step(request.run_id, request.step_id or "")
    found = await excerpt(backend, run, [step.id, *map(step.helper_id, range(step.helpers + 1)[1:][-READ_HELPERS:])])
    step, node = found.steps[step.id], found.graph.nodes.get(step.node)
    definition = None
    if node and step.role in ("step", "item"):
        large = {"steps", *(["for_each"] if isinstance(node.spec.for_each, list) else [])}
        definition = node.spec.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=large)
    return StepDetail(
        **dict(found.whole(step.id)),
        id=step.id,
        role=step.role,
        input=step.input,
        inputs=step.inputs,
        merged=step.merged,
        input_files=step.input_files,
        item=step.item,
        check_records={
            f"{check.id} {check.agent} {name}": file
            for check in found.steps.values()
            if check.role == "check" and check.parent == step.id
            for name, file in check.records.items()
        },
        tally=await backend.ledger.browsing.tally(run.id, f"{step.id}[") if step.item_count else {},
        items=step.item_count,
        holds_steps=bool(node and node.children) and step.role in ("run", "item"),
        helpers=step.helpers,
        attempts_now=[] if step.id else activity_of(backend.workers(), LIVE_ATTEMPTS, run.id),
        definition=definition,
    )


async def list_members(backend: Backend, request: MembersRequest) -> MemberPage:
    """A page of a group's members, a for_each's items, a step's helpers or all of a run's steps."""
    browsing, holder = backend.ledger.browsing, request.step_id or ""
    if request.count:
        run, group, node = await group_of(backend, request.run_id, holder)
        boxed = in_order(node)[request.first : request.first + request.count]
        ids = [member_id(group, name) for _, name in boxed]
        states = await browsing.states(run.id, ids)
        ids = [each for each in ids if each in states and request.state in (None, states[each])][request.offset :]
    else:
        run, _ = await backend.ledger.history.step(request.run_id, holder)
        prefix = {"members": holder and f"{holder}.", "items": f"{holder}[", "helpers": f"{holder}:"}.get(request.which)
        ids = await browsing.page(run.id, prefix, request.state, request.having, request.offset, request.limit + 1)
    page = ids[: request.limit]
    found = await excerpt(backend, run, page)
    steps = [found.steps[each] for each in page if each in found.steps]
    listed = [ListedStep(**dict(found.brief(step.id)), id=step.id, position=step.position) for step in steps]
    return MemberPage(steps=listed, asking=await asking_beneath(backend, run, page), more=len(ids) > len(page))
