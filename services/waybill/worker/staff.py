"""A worker's agents, kept up to date with its team file."""

import asyncio
from collections.abc import Collection, Coroutine, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from waybill.agents import build_agent
from waybill.agents.base import Agent, Job, Outcome
from waybill.contracts.errors import Refused, nearest
from waybill.contracts.team import MERGE, AgentSpec, RepoSpec, Team
from waybill.worker.roster import Roster

if TYPE_CHECKING:
    from waybill.repos.repositories import Repositories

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
        self._repos: dict[str, RepoSpec] = {}
        self._agents: dict[tuple[str, str], Agent] = {}

    def run(self, job: Job) -> Coroutine[Any, Any, Outcome]:
        name, body = job.request.recipient, job.request.body
        specs, agent = self._roster.specs[name], self._agents[name, body.revision]
        spec = specs[body.revision] = specs.pop(body.revision)  # the one in force is never the oldest
        if body.repo and name != MERGE:
            return self._repositories.run_in_worktree(agent, spec, job)
        return agent.run(job)

    @cached_property
    def _repositories(self) -> "Repositories":
        from waybill.repos.repositories import Repositories

        return Repositories(self._repos, self._folder, self._home)

    async def hire(self, team: Team) -> None:
        """Raises Refused if an agent cannot start; those that can are served all the same."""
        self._repos.update(team.repos)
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
            given = self._repositories if name == MERGE else self._external.get(name)
            agent = given or build_agent(name, spec, team_folder=self._folder, home=self._home)
            try:
                is_needed = not spec.external if self._needed is None else name in self._needed
                may_be_in_repo = self._repos and spec.command and spec.command[0].startswith("./")
                if is_needed and not may_be_in_repo:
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
        agents = {*self._agents.values(), *([self._repositories] if self._repos else [])}
        await asyncio.gather(*(agent.close() for agent in agents))
