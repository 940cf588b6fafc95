"""A worker's repositories. It is the agent `merge` too."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from waybill.agents import build_agent
from waybill.agents.base import Agent, Job, Outcome, Succeeded, Unsuccessful
from waybill.agents.own_link import OwnLink
from waybill.artifacts.base import Artifacts
from waybill.artifacts.remote import artifacts_at, place_of
from waybill.contracts.errors import StepError, nearest
from waybill.contracts.limits import MAX_ERROR_CHARS
from waybill.contracts.team import AgentSpec, RepoSpec
from waybill.core.encoding import clean, shorten
from waybill.logs import log
from waybill.repos import merge_agent
from waybill.repos.attempts import work_in
from waybill.repos.repository import Repository, Unreachable
from waybill.repos.slots import Slot, clear_all_abandoned, slot_for
from waybill.repos.workbench import Workbench, keep_file
from waybill.repos.worktree import Worktree
from waybill.telemetry.envelopes import ids_of

_RECORD_SECONDS = 3.0


class Repositories:
    def __init__(self, specs: Mapping[str, RepoSpec], team_folder: Path, home: Path) -> None:
        self._specs = specs
        self._team_folder = team_folder.absolute()
        self._home = home.resolve()
        self._setups: dict[str, Agent] = {}
        self._has_tidied = False

    async def start(self) -> None:
        pass

    async def close(self) -> None:
        await asyncio.gather(*(agent.close() for agent in self._setups.values()))

    async def run(self, job: Job) -> Outcome:
        """As the agent `merge`."""
        try:
            with self._artifacts_of(job) as store:
                return await self._merge(job, store)
        except (StepError, OSError) as error:
            return _failure(error)

    async def _merge(self, job: Job, store: Artifacts) -> Outcome:
        request, checkout = job.request, job.request.body.repo
        asked = await asyncio.to_thread(store.load, request.input_ref)
        if checkout is None:
            return Succeeded({"data": {name: await self._repository(name).pin() for name in asked["repos"]}})
        repository = self._repository(checkout.name)
        async with slot_for(self._home, request.project, request.task_id) as slot:
            bench = Workbench(slot.folder / "git")
            await bench.create(checkout.commit)
            await bench.borrow(repository, checkout.commit)
            work = merge_agent.merge if asked["do"] == "merge" else merge_agent.publish
            return await work(job, asked, repository, bench, store)

    async def run_in_worktree(self, agent: Agent, spec: AgentSpec, job: Job) -> Outcome:
        request, checkout, slot = job.request, job.request.body.repo, None
        assert checkout
        with self._artifacts_of(job) as store:
            try:
                repository = self._repository(checkout.name)
                await self._tidy_once()
                async with slot_for(self._home, request.project, request.task_id) as slot:
                    tree = Worktree(slot.folder, repository, checkout, request.recipient, store)
                    await tree.check_out(with_origin="push" in spec.capabilities)
                    outcome = await work_in(tree, job, agent, self._setup(repository), self._team_folder)
            except (StepError, OSError) as error:
                outcome = _failure(error)
            finally:
                await _say_where(slot, job, store)
        if slot and slot.kept and isinstance(outcome, Unsuccessful):
            cause = shorten(outcome.error, MAX_ERROR_CHARS // 2)
            return replace(outcome, error=f"{cause} (its edits are kept in {slot.kept})")
        return outcome

    @contextmanager
    def _artifacts_of(self, job: Job) -> Iterator[Artifacts]:
        link = OwnLink(job)
        try:
            yield artifacts_at(str(self._home), place_of(job.request), link)
        finally:
            link.stop()  # which ends a transfer that still waits in its thread

    def _repository(self, name: str) -> Repository:
        if name not in self._specs:
            raise StepError(f"this worker's team file has no repository {name!r}{nearest(name, self._specs)}")
        return Repository(name, self._specs[name], self._team_folder, self._home)

    def _setup(self, repository: Repository) -> Agent | None:
        """A command agent, so that it has an agent's bare environment and dies with the attempt."""
        if not repository.spec.setup:
            return None
        spec = AgentSpec(command=repository.spec.setup, env=repository.spec.env)
        if spec.revision not in self._setups:
            self._setups[spec.revision] = build_agent("setup", spec, team_folder=self._team_folder, home=self._home)
        return self._setups[spec.revision]

    async def _tidy_once(self) -> None:
        if not self._has_tidied:
            self._has_tidied = True
            await clear_all_abandoned(self._home)


async def _say_where(slot: Slot | None, job: Job, store: Artifacts) -> None:
    if slot and slot.kept:
        ids = ids_of(job.request) | {"owner_epoch": job.epoch}
        log().warning("an attempt ended with edits that it did not commit", path=str(slot.kept), **ids)
        # A closed attempt may store nothing, a folder is no record, and a worker that is stopping cannot wait.
        with suppress(StepError, OSError, TimeoutError):
            job.add_record("unfinished.diff", await asyncio.wait_for(keep_file(store, slot.kept), _RECORD_SECONDS))


def _failure(error: StepError | OSError) -> Unsuccessful:
    may_pass = isinstance(error, Unreachable | OSError)
    return Unsuccessful("transient" if may_pass else "error", shorten(clean(str(error)), MAX_ERROR_CHARS))
