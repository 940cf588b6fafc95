"""`replan` and `retry`."""

import asyncio
from contextlib import suppress

from waybill.contracts.errors import Conflict, NotFound, Refused
from waybill.contracts.receipt import RunState
from waybill.contracts.values import Value
from waybill.core import revision
from waybill.core.commands import Adopt, Replan
from waybill.core.graph import Graph
from waybill.core.replanning import check_replan
from waybill.ledger.history import Snapshot
from waybill.operations.backend import Backend
from waybill.operations.deciding import answer_all, open_decisions
from waybill.operations.forecast import Forecast
from waybill.operations.reading import status, whole_run
from waybill.operations.requests import StatusRequest
from waybill.operations.revisions import ReplanRequest, RetryRequest, Revised, Revising
from waybill.operations.submitting import check_plan, input_values


async def replan(backend: Backend, request: ReplanRequest) -> Revised:
    """Give a run a new plan version, which keeps every result whose inputs are unchanged."""
    snapshot, graph = await whole_run(backend, request.run_id), backend.plans.compile(request.plan)
    await check_plan(backend, graph)
    had = snapshot.steps[0].inputs
    kept = [name for name in graph.plan.inputs if name in had and name not in request.inputs]
    loaded = await asyncio.to_thread(lambda: {name: backend.artifacts.load(had[name]) for name in kept})
    inputs = await input_values(backend, graph, request.defaults | loaded | request.inputs)
    revised = await _revise(backend, request, snapshot, graph, inputs, None)
    if not request.dry_run:
        await _remember_team(backend, request.run_id)
    return await _finish(backend, request, revised)


async def retry(backend: Backend, request: RetryRequest) -> Revised:
    """Try again what failed or was cancelled, or one step and what follows from it."""
    snapshot = run, steps = await whole_run(backend, request.run_id)
    named = request.step_id
    if named and all(step.id != named for step in steps):
        raise NotFound(f"run {run.id!r} has no step {named!r}; `waybill status {run.id}` lists its steps")
    if decisions := open_decisions(steps, named or ""):
        name_it = "`--from` with its own id tries it again"
        left = {it.step_id: f"{it.risk}; {name_it}" for it in decisions if it.risk and it.step_id != named}
        chosen = [it for it in decisions if it.step_id not in left]
        if not chosen:
            raise Conflict("\n".join(f"{step_id} is not retried: {why}" for step_id, why in list(left.items())[:20]))
        if not request.dry_run:
            left |= {step_id: str(why) for step_id, why in (await answer_all(backend, chosen, "retry")).items()}
        answered = [it.step_id for it in chosen if it.step_id not in left]
        revised = Revised(
            version=run.version, changes=True, steps={}, stops=[], concerns=[], answered=answered, left=left
        )
    else:
        revised = await _revise(backend, request, snapshot, await backend.graph(run), steps[0].inputs, named)
        if not revised.changes:
            raise Conflict(f"run {run.id} is {run.state}, with no failure to retry; --from STEP runs a step again")
    return await _finish(backend, request, revised)


async def _revise(
    backend: Backend, request: Revising, snapshot: Snapshot, graph: Graph, inputs: dict[str, Value], redo: str | None
) -> Revised:
    run, root, steps = snapshot.run, snapshot.steps[0], {step.id: step for step in snapshot.steps}
    version = run.version if request.version is None else request.version
    command = Replan(run.id, graph, inputs, version, redo, request.confirmed)
    check_replan(command, run, root, steps.get)
    change = revision.compare(await backend.graph(run), graph, root, steps, inputs, redo)
    forecast = Forecast(graph, snapshot.steps, change.fates, inputs, redo, backend.artifacts)
    is_same = (graph.hash, inputs) == (run.plan_hash, root.inputs) and not redo
    is_whole = set(change.fates.values()) == {"kept"} and run.outcome is None
    revised = Revised(
        version=version,
        changes=not (is_same and (is_whole or run.outcome == RunState.COMPLETED)),
        steps=await asyncio.to_thread(forecast.prospects),
        stops=forecast.stops(),
        concerns=[*change.concerns, *forecast.repeats()],
        answered=[],
        left={},
    )
    if not revised.changes:
        revised.steps, revised.concerns = {}, []
    elif not request.dry_run:
        if revised.concerns and not request.confirmed:
            raise Refused("\n- ".join(["this needs confirming:", *revised.concerns[:50]]))
        await backend.orchestrator.command(command, backend.ledger.project)
    return revised


async def _remember_team(backend: Backend, run_id: str) -> None:
    """A local run is resumed with the team that its new plan was checked against."""
    team_file = backend.team_name
    if backend.orchestrator.driver is None and team_file:
        run = await backend.ledger.history.run(run_id)
        if run.team_file != team_file and backend.is_undriven(run):
            with suppress(Conflict):
                await backend.orchestrator.command(Adopt(run.id, "", run.driver, team_file))


async def _finish(backend: Backend, request: Revising, revised: Revised) -> Revised:
    if not request.dry_run:
        revised.run = await status(backend, StatusRequest(run_id=request.run_id, steps=False))
    return revised
