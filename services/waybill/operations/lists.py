"""A project's runs, and a run's steps, a page at a time."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Annotated

from pydantic import Field

from waybill.contracts.receipt import RunState, State
from waybill.core.graph import Graph
from waybill.core.scope import member_id
from waybill.core.state import Run, Step
from waybill.ledger.history import Snapshot
from waybill.operations.backend import Backend
from waybill.operations.describing import describer_of
from waybill.operations.listings import RunSummary
from waybill.operations.open_questions import HELPER_ROLES
from waybill.operations.overview import summary_of
from waybill.operations.paging import Page, PageRequest
from waybill.operations.requests import RunRequest
from waybill.operations.results import StepResult

SEARCHED_RUNS = 5_000  # for one page


class RunsRequest(PageRequest):
    only_open: bool = Field(default=False, description="Leave out those that have ended")
    state: RunState | None = None
    search: str = Field(default="", max_length=200, description="Only those whose id or name holds this, in any case")


class RunPage(Page):
    runs: list[RunSummary] = Field(description="Newest first. A filtered page may be short and not last")


class StepsRequest(PageRequest, RunRequest):
    states: list[State] = Field(default=[], max_length=len(State), description="Only these; by default all")
    prefix: Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=1024)] = Field(
        default="", description="Only ids that start so, as `notes[` for the items of `notes`"
    )


class ListedStep(StepResult):
    id: str
    position: int = Field(description="Sorts steps in the order of their creation")


class StepPage(Page):
    steps: list[ListedStep] = Field(description="In the order of their ids, as text. A page may be short and not last")
    seq: int = Field(description="The run's last receipt when the page was read; follow its events after this")


async def list_runs(backend: Backend, request: RunsRequest) -> RunPage:
    """The project's runs."""
    created_at, _, run_id = (request.cursor or "~").partition(" ")  # `~` sorts after every time
    most = SEARCHED_RUNS if request.state or request.search else request.limit + 1
    only_open = request.only_open or request.state in (RunState.RUNNING, RunState.BLOCKED)
    found = await backend.ledger.browsing.runs(created_at, run_id, most, only_open=only_open)
    sought = request.search.casefold()
    in_state = (run for run in found if request.state in (None, run.state))
    page, cursor = request.cut([run for run in in_state if sought in f"{run.id} {run.name or ''}".casefold()], _cursor)
    if cursor is None and len(found) == most:
        cursor = _cursor(found[-1])
    return RunPage(runs=[summary_of(backend, run) for run in page], next=cursor)


def _cursor(run: Run) -> str:
    return f"{run.created_at} {run.id}"


async def list_steps(backend: Backend, request: StepsRequest) -> StepPage:
    """A run's steps, as `status` describes them. It reads only the page, and the steps that those wait for."""
    run, plan_hash = (await backend.heads.read(request.run_id)).run, None
    while run.plan_hash != plan_hash:  # again, if a new plan version came in between
        plan_hash, graph = run.plan_hash, await backend.graph(run)
        run, found, known = await backend.ledger.browsing.steps_after(
            run.id,
            request.cursor or "",
            request.limit + 1,
            prefix=request.prefix,
            states=[str(state) for state in request.states or State],
            refers_to=partial(_referred_to, graph),
        )
    page, cursor = request.cut(found, lambda step: step.id)
    describer = await describer_of(backend, graph, Snapshot(run, list(known.values())))
    steps = [
        ListedStep(**dict(describer.describe(step)), id=step.id, position=step.position)
        for step in page
        if step.role not in HELPER_ROLES
    ]
    return StepPage(steps=steps, seq=run.seq, next=cursor)


def _referred_to(graph: Graph, page: list[Step], known: Mapping[str, Step]) -> Iterator[str]:
    """What it takes to say why these steps wait."""
    for step in page:
        acting: Step | None = step
        while acting and not acting.closed:
            if acting.line:
                yield acting.line.partition(":")[2].removeprefix(f"{step.run_id}/")
            if acting.waiting_on:
                yield acting.parent or ""
                if (group := known.get(acting.parent or "")) and (node := graph.nodes.get(acting.node)):
                    yield from (member_id(group, name) for name in node.needs)
            if inner := acting.budget_question or acting.awaits:
                yield inner
            acting = known.get(inner) if inner else None
