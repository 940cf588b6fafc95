"""A worker's agents, kept up to date with its team file."""

import asyncio
from collections.abc import Collection, Mapping
from pathlib import Path

from waybill.agents import build_agent
from waybill.agents.base import Agent
from waybill.contracts.errors import Refused, nearest
from waybill.contracts.team import AgentSpec, Team
from waybill.worker.roster import Roster

KEPT_REVISIONS = 3


class Staff:
    """An edited definition is served beside the old one, since the edit may not have been applied to the team yet."""

    def __init__(
        self,
        roster: Roster,
        folder: Path,
        home: Path,
        only: Collection[str] | None,
        needed: Collection[str] | None,
        external: Mapping[str, Agent],
    ) -> None:
        """It leaves the team's external agents to other workers, but for those that it is given."""
        self._external = external
        self._roster = roster
        self._folder = folder
        self._home = home
        self._only = only
        self._needed = needed
        self._agents: dict[tuple[str, str], Agent] = {}

    def agent(self, name: str, revision: str) -> Agent:
        specs = self._roster.specs[name]
        specs[revision] = specs.pop(revision)  # the one in force is never the oldest
        return self._agents[name, revision]

    async def hire(self, team: Team) -> None:
        """Raises Refused if an agent cannot start; those that can are served all the same."""
        for name in self._only or ():
            if name not in team.agents:
                raise Refused(f"the team has no agent {name!r}{nearest(name, team.agents)}")
            if team.agents[name].external:
                raise Refused(f"agent {name!r} is external: a worker of your own serves it, not `waybill worker`")
        ours = {name: spec for name, spec in team.agents.items() if not spec.external or name in self._external}
        served = {name: spec for name, spec in ours.items() if self._only is None or name in self._only}
        results = await asyncio.gather(*(self._hire(*each) for each in served.items()), return_exceptions=True)
        for result in results:
            if isinstance(result, BaseException):
                raise result

    async def _hire(self, name: str, spec: AgentSpec) -> None:
        if (name, spec.revision) not in self._agents:
            agent = self._external.get(name) or build_agent(name, spec, team_folder=self._folder, home=self._home)
            try:
                if not spec.external if self._needed is None else name in self._needed:
                    await agent.start()
            except BaseException:
                await agent.close()
                raise
            self._agents[name, spec.revision] = agent
        self._roster.add(name, spec)

    async def retire_old_revisions(self) -> None:
        for name, specs in list(self._roster.specs.items()):
            while len(specs) > KEPT_REVISIONS and not self._roster.used[name]:
                oldest = next(iter(specs))
                del specs[oldest]
                await self._agents.pop((name, oldest)).close()

    async def close(self) -> None:
        await asyncio.gather(*(agent.close() for agent in self._agents.values()))
