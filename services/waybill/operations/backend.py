"""What operations work on: one project of an orchestrator, on a fleet or in this process."""

import asyncio
import time

from waybill.contracts.heartbeat import Heartbeat
from waybill.contracts.team import Team
from waybill.core.graph import Graph
from waybill.core.state import Run
from waybill.operations.drivers import Drivers
from waybill.operations.heads import Heads, SharedRead
from waybill.operations.plans import Plans
from waybill.operations.team_file import TeamFile
from waybill.orchestrator.service import Orchestrator
from waybill.settings import Settings

TEAM_FRESH_SECONDS = 1.0


class Backend:
    def __init__(self, orchestrator: Orchestrator, settings: Settings, team_file: TeamFile | None = None) -> None:
        self.orchestrator = orchestrator
        self.settings = settings
        self.team_file = team_file
        self.team_name = team_file.name_in(settings.home) if team_file else None
        self.is_fleet = orchestrator.driver == ""
        self.desk = orchestrator.desk(settings.project)
        self.ledger = self.desk.ledger
        self.artifacts = self.desk.artifacts
        self.drivers = Drivers(settings.home, settings.project)
        self.heads = Heads(self.ledger.history)
        self.position = SharedRead(lambda _: self.ledger.feed.position())
        self.plans = Plans()
        self.served_beside: list[str] = []  # the projects of a `waybill up`, which the ledger may not know yet
        self.is_served = True  # False for a project of which `waybill up` has no team
        self.closing = False  # ends long polls
        self._team = team_file.team if team_file else Team()
        self._team_read_at = float("-inf")
        self._reading_team = asyncio.Lock()

    async def team(self, *, fresh: bool = False) -> Team:
        """On a fleet it may be a moment old, unless `fresh`. The core checks again before it sends a step."""
        if self.is_fleet:
            since = time.monotonic() - (0 if fresh else TEAM_FRESH_SECONDS)
            async with self._reading_team:
                if self._team_read_at < since:
                    began = time.monotonic()
                    _, self._team = await self.ledger.teams.current()
                    self._team_read_at = began
        return self._team

    async def graph(self, run: Run) -> Graph:
        return await self.plan(run.plan_hash)

    async def plan(self, plan_hash: str) -> Graph:
        return self.plans.find(plan_hash) or self.plans.compile(await self.ledger.history.plan(plan_hash))

    def workers(self) -> list[Heartbeat]:
        others = [] if self.is_fleet else self.drivers.workers(but=self.orchestrator.driver)
        return self.desk.watch.live_workers() + others

    def is_undriven(self, run: Run) -> bool:
        if self.is_fleet or run.outcome or run.driver == self.orchestrator.driver:
            return False
        return not self.drivers.is_alive(run.driver)
