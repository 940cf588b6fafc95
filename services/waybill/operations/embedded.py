"""Embedded mode: the fleet's orchestrator and worker on the caller's event loop, with no server."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from waybill.agents.base import Agent
from waybill.broker.memory import MemoryBroker
from waybill.contracts.errors import Conflict, Refused, Unavailable
from waybill.core.commands import Adopt
from waybill.core.events import Backlogged
from waybill.core.mail import is_unwanted
from waybill.core.state import Run
from waybill.leases.memory import MemoryLeases
from waybill.logs import log
from waybill.operations.backend import Backend
from waybill.operations.drivers import Drivers
from waybill.operations.home import artifacts_of
from waybill.operations.local import LocalClient, home_ledger, needs_driver
from waybill.operations.restoring import continuous
from waybill.operations.results import RunResult
from waybill.operations.submitting import check_plan
from waybill.operations.team_file import TeamFile
from waybill.orchestrator.service import Orchestrator
from waybill.settings import Settings
from waybill.tasks import Tasks, until_available
from waybill.worker.service import Worker

LOOK_EVERY_SECONDS = 0.5
ADOPTED_TOGETHER = 500


class EmbeddedClient(LocalClient):
    """It drives the runs that it submits, and takes over one that it waits for if nobody else drives that."""

    async def _take_over(self, result: RunResult) -> bool:
        if not needs_driver(result):
            return False
        await until_available(self._adopt, await self.backend.ledger.history.run(result.id))
        return True

    async def drive(self, run_id: str) -> None:
        """Take it over if nobody drives it and it suits this team."""
        with suppress(Refused):
            await until_available(self._adopt, await self.backend.ledger.history.run(run_id))

    async def _adopt(self, run: Run) -> None:
        if await self._claim(run):
            await self._catch_up()

    async def _claim(self, run: Run) -> bool:
        backend = self.backend
        driver = backend.orchestrator.driver
        assert driver and backend.team_file
        if not backend.is_undriven(run):
            return False
        if backend.team_file.functions is not None:  # programs that share a home must not fail each other's runs
            await check_plan(backend, await backend.graph(run))
        try:
            await backend.orchestrator.command(Adopt(run.id, driver, run.driver, backend.team_name))
        except Conflict:  # another process was first
            return False
        backend.drivers.forget(run.driver)
        return True

    async def _catch_up(self) -> None:
        """What is queued or overdue is seen to now, before a wait can take the run for blocked."""
        backend = self.backend
        await backend.desk.commit([Backlogged(line) for line in await backend.ledger.upkeep.backlogged_lines()])
        await backend.desk.sweep(channels=2)

    def serve_schedules(self) -> None:
        """Fire those of this team, from now on."""
        backend = self.backend
        assert backend.team_file and backend.orchestrator.driver
        backend.desk.serve_schedules(backend.team_name or "")
        backend.drivers.tell_served_team(backend.orchestrator.driver, backend.team_name or "")

    async def adopt_all(self) -> None:
        """Until cancelled, take over each run of this team that nobody drives."""
        backend = self.backend
        assert backend.team_file and backend.orchestrator.driver
        refused: set[str] = set()

        async def claim(run: Run) -> bool:
            try:
                return await self._claim(run)
            except Unavailable:
                pass  # the next look finds it again
            except Refused as error:  # one damaged run must not stop the others
                refused.add(run.id)
                log().error("a run cannot be taken over", run_id=run.id, cause=str(error))
            return False

        while True:
            with suppress(Unavailable):
                others = await backend.ledger.history.runs_of_others(backend.orchestrator.driver)
                runs = [run for run in others if run.team_file == backend.team_name and run.id not in refused]
                for first in range(0, len(runs), ADOPTED_TOGETHER):  # claims that are made at once share a commit
                    if any(await asyncio.gather(*map(claim, runs[first : first + ADOPTED_TOGETHER]))):
                        await self._catch_up()
            await asyncio.sleep(LOOK_EVERY_SECONDS)


@asynccontextmanager
async def embedded(
    settings: Settings, team_file: TeamFile, needed: Collection[str] | None = None, *, is_service: bool = False
) -> AsyncIterator[EmbeddedClient]:
    """The `needed` agents (by default all) are loaded first: if one cannot be, it raises Refused and stores nothing.

    Any other agent is loaded if a step reaches it. On leaving, running attempts are stopped and handed back.
    """
    broker, leases, team = MemoryBroker(), MemoryLeases(), team_file.team
    worker = Worker(
        broker,
        leases,
        team_folder=team_file.folder,
        home=settings.home,
        lease_seconds=settings.lease_seconds,
        project=settings.project,
        needed=needed,
        external=_external_agents(team_file, settings),
    )
    async with AsyncExitStack() as working, AsyncExitStack() as stack:
        await working.enter_async_context(worker.running(team))
        database = await stack.enter_async_context(home_ledger(settings.home, create=True))
        await stack.enter_async_context(continuous(database, settings.home))
        drivers = Drivers(settings.home, settings.project)
        driver = worker.reception.driver = stack.enter_context(drivers.hold())
        orchestrator = Orchestrator(
            database,
            broker,
            leases,
            artifacts_of(settings.home),
            lease_seconds=settings.lease_seconds,
            project=settings.project,
            driver=driver,
            team=team,
            is_service=is_service,
        )
        await stack.enter_async_context(orchestrator.running())
        stack.push_async_callback(working.aclose)  # the worker stops first, while its reports are still taken
        backend, chores = Backend(orchestrator, settings, team_file), Tasks()
        if any(spec.a2a for spec in team.agents.values()):
            stack.push_async_callback(_mark_unwanted, backend, worker)
        stack.push_async_callback(chores.cancel)
        chores.spawn(_tell_workers(backend, driver))
        chores.spawn(_free_abandoned_holds(backend, driver))
        yield EmbeddedClient(backend)


def _external_agents(team_file: TeamFile, settings: Settings) -> Mapping[str, Agent]:
    if not any(spec.external for spec in team_file.team.agents.values()):
        return {}
    from waybill.agents.in_process import in_process_agents

    return in_process_agents(team_file.team, team_file.functions or {}, settings.home)


async def _free_abandoned_holds(backend: Backend, driver: str) -> None:
    """A dead process holds its keys until its run is taken over. The run is left undriven, for `resume`."""
    while True:
        await asyncio.sleep(LOOK_EVERY_SECONDS)
        with suppress(Unavailable):
            for run_id, other in (await backend.ledger.holders.in_the_way_of(driver)).items():
                if not backend.drivers.is_alive(other):
                    await backend.desk.commit([Adopt(run_id, "", other)])  # refused if another process was first
                    backend.drivers.forget(other)


async def _mark_unwanted(backend: Backend, worker: Worker) -> None:
    """A run that another process cancelled ends this one before any revoke comes, yet its remote tasks must stop."""
    for attempt in worker.attempts:
        with suppress(Refused, Unavailable):
            _, step = await backend.ledger.history.step(attempt.request.run_id, attempt.request.step_id)
            attempt.unwanted |= is_unwanted(step)


async def _tell_workers(backend: Backend, driver: str) -> None:
    told = None
    while True:
        await asyncio.sleep(LOOK_EVERY_SECONDS / 2)
        beats = backend.desk.watch.live_workers()
        if (news := [(beat.agents, beat.attempts) for beat in beats]) != told:
            backend.drivers.tell_workers(driver, beats)
            told = news
