"""Starting runs."""

import asyncio
from typing import Any

from waybill.contracts.errors import Invalid, Refused, StepError
from waybill.contracts.limits import MAX_INLINE_BYTES
from waybill.contracts.team import Team
from waybill.contracts.values import Value
from waybill.core.commands import Submit
from waybill.core.encoding import encode
from waybill.core.graph import Graph
from waybill.core.validation import bind_inputs, check_team
from waybill.files.report import report
from waybill.operations.backend import Backend
from waybill.operations.pricing import check_prices
from waybill.operations.requests import NewRun, SubmitManyRequest, SubmitRequest
from waybill.operations.results import Submitted, SubmittedMany


async def submit(backend: Backend, request: SubmitRequest) -> Submitted:
    """Start a run. Safe to repeat if it has an `id`."""
    await _start(backend, request.plan, [request])
    return Submitted(id=request.id)


async def submit_many(backend: Backend, request: SubmitManyRequest) -> SubmittedMany:
    """Start runs of one plan, in one commit. If one id is in conflict, the other runs start all the same."""
    await _start(backend, request.plan, request.runs)
    return SubmittedMany(ids=[run.id for run in request.runs])


async def _start(backend: Backend, plan: dict[str, Any], runs: list[NewRun]) -> None:
    graph = backend.plans.compile(plan)
    await check_plan(backend, graph)
    driver, team_file = backend.orchestrator.driver or "", backend.team_name
    commands = [Submit(it.id, graph, await input_values(backend, graph, it.inputs), driver, team_file) for it in runs]
    for refusal in await backend.desk.commit(commands):
        raise refusal


async def check_plan(backend: Backend, graph: Graph) -> None:
    if not backend.is_served:
        project = backend.ledger.project
        raise Refused(
            f"this `waybill up` has no team for project {project!r}; start it with --also {project}=TEAM_FILE"
        )
    try:
        _check(graph, await backend.team())
    except Invalid:
        team = await backend.team(fresh=True)
        try:
            _check(graph, team)
        except Invalid as error:
            hint = "\nthe fleet has no team yet; run `waybill team apply`" * (backend.is_fleet and not team.agents)
            raise Refused(f"{report(error.problems)}{hint}") from None


def _check(graph: Graph, team: Team) -> None:
    check_team(graph, team)
    check_prices(graph, team)


async def input_values(backend: Backend, graph: Graph, given: dict[str, Any]) -> dict[str, Value]:
    values = {}
    bound: dict[str, Any] = bind_inputs(graph.plan, given)
    for name, data in bound.items():
        is_file = graph.plan.inputs[name].type == "file" and data
        if is_file and await asyncio.to_thread(backend.artifacts.touch, data["sha256"]) != data["size"]:
            raise Refused(f"inputs.{name}: no file with that hash and size has been uploaded")
        try:
            is_large = len(encode(data)) > MAX_INLINE_BYTES
        except StepError as error:
            raise Refused(f"inputs.{name}: {error}") from None
        keep = backend.artifacts.keep
        values[name] = await asyncio.to_thread(keep, data) if is_large else keep(data)
    return values
