"""`replan` and `retry`."""

from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TypeVar

from waybill.cli.loading import check_approvals, checked_team, given_inputs
from waybill.cli.questions import at_terminal, prompt
from waybill.cli.steering import left_open, what_follows
from waybill.cli.text import columns, one_line, show, show_json, tell
from waybill.contracts.errors import Refused
from waybill.files import PlanFile, load_plan
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.connecting import connect
from waybill.operations.local import local
from waybill.operations.revisions import ReplanRequest, RetryRequest, Revised, Revising
from waybill.operations.table import Operation
from waybill.operations.team_file import team_path
from waybill.operations.waits import some_of
from waybill.settings import Settings, load_settings

Request = TypeVar("Request", bound=Revising)
MOST_NAMED = 20
_ACTIONS = {"keep": "is kept", "run": "runs", "maybe": "may run", "drop": "is superseded"}


async def replan(
    run_id: str, path: Path, pairs: list[str], team: Path | None, dry_run: bool, yes: bool, as_json: bool
) -> None:
    settings, plan = load_settings(), load_plan(path)
    given = given_inputs(plan, pairs)
    request = ReplanRequest(run_id=run_id, plan=plan.graph.data, dry_run=dry_run, confirmed=yes)
    async with connect(settings) if settings.api_url() else await _here(settings, run_id, plan, team) as client:
        await check_approvals(plan, client)
        defaults = {name: file for name, file in plan.default_files().items() if name not in given and file.is_file()}
        inputs = {"inputs": await client.with_files(given), "defaults": await client.with_files(defaults)}
        await _revise(client, table.REPLAN, request.model_copy(update=inputs), as_json)


async def retry(run_id: str, step_id: str | None, dry_run: bool, yes: bool, as_json: bool) -> None:
    request = RetryRequest(run_id=run_id, step_id=step_id, dry_run=dry_run, confirmed=yes)
    async with connect(load_settings()) as client:
        await _revise(client, table.RETRY, request, as_json)


async def _here(
    settings: Settings, run_id: str, plan: PlanFile, team: Path | None
) -> AbstractAsyncContextManager[Client]:
    """With the run's own team, unless another is given or the plan holds one."""
    async with local(settings) as client:
        run = await client.backend.ledger.history.run(run_id)
        is_driven = not run.outcome and not client.backend.is_undriven(run)
    if run.team_file and team is None and (plan.team is None or is_driven):
        team = team_path(run.team_file, settings.home)
    team_file = checked_team(plan, team)
    if is_driven and run.team_file and team_file.name_in(settings.home) != run.team_file:
        raise Refused(f"a process drives run {run_id} with the team of {run.team_file}; stop it to change the team")
    return local(settings, team_file)


async def _revise(client: Client, operation: Operation[Request, Revised], request: Request, as_json: bool) -> None:
    if not request.dry_run and not request.confirmed:
        preview = await client.call(operation, request.model_copy(update={"dry_run": True}))
        if preview.concerns:
            await _confirm(preview)
        request = request.model_copy(update={"version": preview.version, "confirmed": bool(preview.concerns)})
    revised = await client.call(operation, request)
    if as_json:
        if revised.run:
            await client.fetch_output(revised.run)
        show_json(revised)
    elif not revised.changes:
        show(f"run {request.run_id} has this plan and these inputs already; nothing was changed")
    elif revised.run is None:
        show("\n".join([*_describe(revised), *_concerns(revised), "this was a dry run; nothing was changed"]))
    else:
        done = f"plan version {revised.run.version}" if revised.steps else "retried"
        show("\n".join([*_describe(revised), what_follows(revised.run, done)]))


async def _confirm(preview: Revised) -> None:
    if not at_terminal():
        raise Refused("\n".join([*_concerns(preview), "nothing was changed; --yes confirms it"]))
    tell("\n".join([*_describe(preview), *_concerns(preview)]))
    if (await prompt("go on? yes | no") or "").lower() not in ("y", "yes"):
        raise Refused("it was not confirmed, and nothing was changed")


def _describe(revised: Revised) -> Iterator[str]:
    if revised.steps:
        yield columns((name, _ACTIONS[each.action], each.why) for name, each in revised.steps.items())
    if revised.stops:
        yield f"stops the running attempts of: {some_of(revised.stops, MOST_NAMED)}"
    if revised.answered:
        yield f"tries again: {some_of(revised.answered, MOST_NAMED)}"
    yield from left_open(revised.left)


def _concerns(revised: Revised) -> Iterator[str]:
    if revised.concerns:
        yield "this needs confirming:"
        yield from (f"- {one_line(concern, 1_000)}" for concern in revised.concerns)
