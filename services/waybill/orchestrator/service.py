"""The orchestrator: it reads reports, commits them, sends what follows, and does its chores."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from uuid import uuid4

from waybill.artifacts.base import ArtifactStore
from waybill.broker.base import Broker, Delivery
from waybill.contracts import topology
from waybill.contracts.errors import WaybillError
from waybill.contracts.heartbeat import Heartbeat
from waybill.contracts.limits import INBOX_KEEP_SECONDS
from waybill.contracts.team import Team
from waybill.core.commands import Command
from waybill.core.watch import BEATS_PER_LEASE, SWEEPS_PER_LEASE, Watch
from waybill.leases.base import Leases
from waybill.ledger import Ledger, list_projects
from waybill.ledger.database import Database
from waybill.logs import log
from waybill.orchestrator.desk import Desk
from waybill.orchestrator.hearing import Hearing
from waybill.orchestrator.intake import sort_dead, sort_reports
from waybill.orchestrator.permits import Permits
from waybill.orchestrator.readiness import WriteProbe
from waybill.orchestrator.tracing import Tracing
from waybill.orchestrator.writer import Item, Writer
from waybill.tasks import Tasks, until_available
from waybill.telemetry.spans import traces_are_on

MAX_SWEEP_SECONDS = 0.5
PRUNE_EVERY_SECONDS = 600.0
FAILED_COMMIT_SECONDS = 5.0


class Orchestrator:
    def __init__(
        self,
        database: Database,
        broker: Broker,
        leases: Leases,
        artifacts: ArtifactStore,
        *,
        lease_seconds: float,
        project: str = "default",
        driver: str | None = "",
        team: Team | None = None,
        is_service: bool = False,
    ) -> None:
        """A fleet's orchestrators have the empty `driver`, and serve every project with the team in its ledger.

        An embedded one has a `driver` and a `team` of its own, and serves the runs that name that driver. One with
        no driver only takes commands, and need not be running. Only one that `is_service` keeps figures.
        """
        self.database = database
        self.broker = broker
        self.artifacts = artifacts
        self.api_urls: list[str] = []  # where workers reach it; extended once it listens
        self.project = project  # also takes the dead letters that name no project
        self.driver = driver
        self._team = team
        self._is_service = is_service or driver == ""
        self._write_probe = WriteProbe(database)
        self._lease_seconds = lease_seconds
        self._desks: dict[str, Desk] = {}
        self._tasks = Tasks()
        self._hearing = Hearing(broker, leases, lease_seconds, self._hear)
        self._declared: dict[str, int] = {}
        self._swept_at = float("-inf")

    def desk(self, project: str | None = None) -> Desk:
        project = project or self.project
        if project not in self._desks:
            ledger, lease = Ledger(self.database, project), self._lease_seconds
            writer = Writer(ledger, name=uuid4().hex[:16], lease_seconds=lease, driver=self.driver, team=self._team)
            writer.is_service = self._is_service
            writer.tracing = Tracing(project) if traces_are_on() else None
            if self.driver == "":
                writer.permits = Permits(self.api_urls)
            artifacts = self.artifacts.of_project(project)
            self._desks[project] = Desk(writer, Watch(lease), self.broker, artifacts, self._tasks)
        return self._desks[project]

    @property
    def projects(self) -> list[str]:
        return list(self._desks)

    async def command(self, command: Command, project: str | None = None) -> None:
        """Returns once it is committed. Raises Refused or Unavailable."""
        for refusal in await self.desk(project).commit([command]):
            raise refusal

    def not_ready(self) -> str | None:
        """Why it cannot do its work now, if it cannot."""
        if not self.broker.consuming(topology.REPORTS):
            return "it is not reading reports from the broker"
        if time.monotonic() - self._swept_at > max(self._lease_seconds, 5):
            return "it cannot use the ledger"
        return None

    async def not_ready_to_write(self) -> str | None:
        """Like `not_ready`, and it must also be able to publish and to commit."""
        if why := self.not_ready():
            return why
        if not self._hearing.can_publish:
            return "the broker is not taking its messages"
        # A full disk may have room for the probe and none for a commit. Reports are tried again every second.
        has_failed = any(time.monotonic() - desk.failed_at < FAILED_COMMIT_SECONDS for desk in self._desks.values())
        return "it cannot write to the ledger" if not await self._write_probe.passes() or has_failed else None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """On leaving, what is being committed is finished and sent."""
        lease, intake = self._lease_seconds, Tasks()
        self.desk()
        intake.spawn(self.broker.consume(topology.REPORTS, self.on_reports))
        intake.spawn(self.broker.consume(topology.DEAD_LETTERS, self._on_dead_letter))
        intake.spawn(self.broker.consume(topology.HEARTBEATS, self._hearing.on_delivery))
        sweep_seconds = min(lease / SWEEPS_PER_LEASE, MAX_SWEEP_SECONDS)
        # Each chore has its own loop, so that one server's silence delays no other's news.
        intake.spawn(_repeat(self._hearing.probe_broker, lease / BEATS_PER_LEASE / 2))
        intake.spawn(_repeat(lambda: self._hearing.read_leases(list(self._desks)), lease / BEATS_PER_LEASE / 2))
        intake.spawn(_repeat(self._sweep, sweep_seconds))
        intake.spawn(_repeat(self._prune, PRUNE_EVERY_SECONDS))
        if self._team is None:
            intake.spawn(_repeat(self.declare_mailboxes, 2.0))
            intake.spawn(_repeat(self.broker.declare, lease))  # a reader cannot see that its exchange was deleted
            # Or the workers of a deleted mailbox would not be ready until its next request.
            intake.spawn(_repeat(self._forget_declared, 6 * lease))
        try:
            yield
        finally:
            await intake.cancel()
            await self.close()

    async def close(self) -> None:
        finishing = [self._tasks.spawn(desk.finish()) for desk in self._desks.values()]
        if finishing:
            await asyncio.wait(finishing, timeout=10)
        await self._tasks.cancel()

    async def on_reports(self, delivery: Delivery) -> None:
        await self._keep(sort_reports(delivery, time.time()))

    async def _on_dead_letter(self, delivery: Delivery) -> None:
        await self._keep([sort_dead(delivery, time.time())])

    async def _keep(self, items: Iterable[tuple[str | None, Item]]) -> None:
        by_project: defaultdict[str | None, list[Item]] = defaultdict(list)
        for project, item in items:
            by_project[project].append(item)
        for project, some in by_project.items():
            await until_available(self.desk(project).commit, some)

    def _hear(self, beat: Heartbeat) -> None:
        if desk := self._desks.get(beat.project):
            desk.watch.hear(beat)

    async def _sweep(self) -> None:
        for desk in list(self._desks.values()):
            # Reports that cannot be read may hold the very results that an expiry would throw away.
            await desk.sweep(min(self._hearing.channels, 2 if self.broker.consuming(topology.REPORTS) else 1))
        self._swept_at = time.monotonic()

    async def declare_mailboxes(self) -> None:
        """For each project whose team has changed."""
        for project, version in (await list_projects(self.database)).items():
            ledger = self.desk(project).ledger
            if self._declared.get(project) != version:
                version, team = await ledger.teams.current()
                await self.broker.declare(*(topology.mailbox(project, agent) for agent in team.agents))
                self._declared[project] = version

    async def _forget_declared(self) -> None:
        self._declared.clear()

    async def _prune(self) -> None:
        for desk in list(self._desks.values()):
            await desk.ledger.upkeep.prune_messages(time.time() - INBOX_KEEP_SECONDS)


async def _repeat(chore: Callable[[], Awaitable[None]], seconds: float) -> None:
    trouble = None
    while True:
        try:
            await chore()
            trouble = None
        except WaybillError as error:
            if trouble != str(error):
                log().warning("waiting for a server", cause=str(error))
            trouble = str(error)
        except Exception:
            log().exception("a chore failed")
        await asyncio.sleep(seconds)
