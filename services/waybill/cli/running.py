"""`run`, `resume`, `submit` and `wait`."""

import asyncio
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from waybill.cli.following import Follower
from waybill.cli.loading import check_approvals, checked_team, fleet_team, read_inputs
from waybill.cli.text import show, show_json, tell
from waybill.contracts.errors import Invalid, NotFound, Refused, WaybillError
from waybill.contracts.team import Team
from waybill.core.validation import check_team
from waybill.files import PlanFile, load_plan, load_team
from waybill.files.report import report
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.connecting import connect
from waybill.operations.embedded import embedded
from waybill.operations.local import LocalClient, Undriven, local
from waybill.operations.plans import agents_of
from waybill.operations.requests import NewRun, StatusRequest
from waybill.operations.team_file import TeamFile, team_path
from waybill.settings import Settings, load_settings


async def run(path: Path, pairs: list[str], run_id: str | None, team: Path | None, as_json: bool, quiet: bool) -> int:
    settings, plan = load_settings(), load_plan(path)
    team_file, inputs = checked_team(plan, team), read_inputs(plan, pairs)
    follower = Follower((NewRun() if run_id is None else NewRun(id=run_id)).id, as_json, quiet)
    if names := ", ".join(settings.fleet_variables):
        tell(f"note: `run` works here, and other commands see this run only without {names}; `submit` uses the fleet")
    for name in sorted(agents_of(plan.graph)):
        if name in team_file.team.agents and team_file.team.agents[name].interactive and not quiet:
            tell(f"note: agent {name!r} is interactive, so its steps wait until a session accepts them (`waybill mcp`)")
    if run_id is not None:
        # No agent is loaded for a run that has ended, or that another process drives.
        async with local(settings, team_file) as client:
            if await exists(client, run_id):
                await client.submit(plan.graph, inputs, run_id)
                with suppress(Undriven):
                    return await follower.follow(client)
    async with embedded(settings, team_file, agents_of(plan.graph)) as client:
        with naming_resume(follower.run_id):
            await client.submit(plan.graph, inputs, follower.run_id)
            return await follower.follow(client)


async def resume(run_id: str, team: Path | None, as_json: bool, quiet: bool) -> int:
    settings = load_settings()
    async with local(settings) as client:
        is_here = await exists(client, run_id)
    if is_here:
        return await follow_here(settings, Follower(run_id, as_json, quiet), team)
    return await wait(run_id, as_json, quiet)


async def wait(run_id: str, as_json: bool, quiet: bool) -> int:
    return await follow(Follower(run_id, as_json, quiet))


async def follow(follower: Follower) -> int:
    settings = load_settings()
    if settings.api_url() is None:
        return await follow_here(settings, follower, None)
    async with connect(settings) as client:
        return await follower.follow(client)


async def submit(path: Path, pairs: list[str], run_id: str | None, team: Path | None, as_json: bool) -> None:
    settings, plan = load_settings(), load_plan(path)
    inputs = read_inputs(plan, pairs)
    run_id = (NewRun() if run_id is None else NewRun(id=run_id)).id
    if settings.api_url() is None:
        async with local(settings, checked_team(plan, team), create=True) as here:
            await here.submit(plan.graph, inputs, run_id)
            if (await here.call(table.STATUS, StatusRequest(run_id=run_id, steps=False))).undriven:
                tell(f"note: with no WAYBILL_URL, the run is here; `waybill wait {run_id}` or `waybill up` drives it")
    else:
        async with connect(settings) as client:
            client.on_outage = lambda error: tell(f"{error}; trying again for run {run_id}")
            await check_approvals(plan, client)
            try:
                await client.submit(plan.graph, inputs, run_id)
            except Refused:
                # The same fault, if it is in the plan, with its file and line.
                if (theirs := await fleet_team(client)).agents:
                    plan.check_team(theirs)
                raise
            if team or plan.team:
                await _name_other_definitions(client, plan, load_team(team) if team else plan.team)
    if as_json:
        show_json({"id": run_id})
    else:
        show(run_id)


async def _name_other_definitions(client: Client, plan: PlanFile, own: Team | None) -> None:
    """A fleet runs its own team's agents, which may share only their names with those of the file."""
    with suppress(WaybillError):  # the run has started, and its id must be printed
        theirs = (await fleet_team(client)).agents
        for name in sorted(agents_of(plan.graph)):
            if own and name in own.agents and name in theirs and own.agents[name].revision != theirs[name].revision:
                tell(f"warning: the fleet defines agent {name!r} differently and runs its own; see `waybill team show`")


async def exists(client: LocalClient, run_id: str) -> bool:
    with suppress(NotFound):
        return bool(await client.call(table.STATUS, StatusRequest(run_id=run_id, steps=False)))
    return False


async def follow_here(settings: Settings, follower: Follower, team: Path | None, *, lazily: bool = False) -> int:
    """Follow the run for as long as another process drives it, and then drive it. `lazily` loads agents on use."""
    async with local(settings) as client:
        with suppress(Undriven):
            return await follower.follow(client)
        stored = await client.backend.ledger.history.run(follower.run_id)
        graph = await client.backend.graph(stored)
    if team is None and stored.team_file:
        team = team_path(stored.team_file, settings.home)
        if not team.exists():
            raise Refused(f"the run's team file {team} is gone; name one: waybill resume {stored.id} --team FILE")
    team_file = TeamFile(load_team(team), team) if team else TeamFile(Team())
    try:
        check_team(graph, team_file.team)
    except Invalid as error:
        raise Refused(f"run {stored.id} does not suit {team or 'an empty team'}:\n{report(error.problems)}") from None
    async with embedded(settings, team_file, () if lazily else agents_of(graph)) as client:
        with naming_resume(stored.id):
            return await follower.follow(client)


@contextmanager
def naming_resume(run_id: str) -> Iterator[None]:
    try:
        yield
    except asyncio.CancelledError:
        tell(f"stopped; finished steps are kept. To continue: waybill resume {shlex.quote(run_id)}")
        raise
