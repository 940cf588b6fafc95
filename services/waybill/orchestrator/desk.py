"""One project in a running orchestrator. Whatever waits is committed together."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import NamedTuple

from waybill.artifacts.base import ArtifactStore
from waybill.broker.base import Broker
from waybill.contracts.errors import Refused, StepError, Unavailable, WaybillError
from waybill.core.commands import Command
from waybill.core.events import Asked, Computed, Due
from waybill.core.turn import Computation
from waybill.core.watch import Watch
from waybill.logs import log
from waybill.orchestrator.counting import count
from waybill.orchestrator.followers import Followers
from waybill.orchestrator.relay import Relay
from waybill.orchestrator.sweep import Sweep
from waybill.orchestrator.writer import Commit, Incoming, Item, Writer, dead_letter
from waybill.tasks import Tasks
from waybill.telemetry.envelopes import ids_of
from waybill.telemetry.figures import Figures

# Who gives the commands that this task commits. Their receipts name that actor.
ASKER: ContextVar[str | None] = ContextVar("asker", default=None)
MAX_BATCH = 1_000
MAX_COMPUTATIONS = 2  # at once; each may hold a large value in memory


class _Waiting(NamedTuple):
    items: Sequence[Item]
    done: asyncio.Future[list[Refused]]


def _about(item: Item) -> dict[str, object]:
    if isinstance(item, Incoming):
        return ids_of(item.report)
    ids = {name: getattr(item, name) for name in ("task_id", "run_id", "step_id") if hasattr(item, name)}
    return {"kind": type(item).__name__, **ids}


class Desk:
    def __init__(self, writer: Writer, watch: Watch, broker: Broker, artifacts: ArtifactStore, tasks: Tasks) -> None:
        self.ledger = writer.ledger
        self.watch = watch
        self.figures = Figures()
        self.failed_at = float("-inf")  # of its last commit, if the ledger did not take that
        self._trouble: str | None = None
        self.relay = Relay(writer, broker, tasks)
        self._writer = writer
        self._sweep = Sweep(writer, watch, broker.depth)
        self.serve_schedules = self._sweep.serve_schedules
        self.artifacts = artifacts
        self._tasks = tasks
        self._queue: deque[_Waiting] = deque()
        self._committers: list[asyncio.Task[None]] = []
        self._computing: set[tuple[str, str]] = set()
        self._room_to_compute = asyncio.Semaphore(MAX_COMPUTATIONS)
        self.followers = Followers()

    def commit(self, items: Sequence[Item]) -> asyncio.Future[list[Refused]]:
        """Resolves after the commit, with the refusals. After Unavailable, it may or may not have happened."""
        done: asyncio.Future[list[Refused]] = asyncio.get_running_loop().create_future()
        if asker := ASKER.get():
            items = [Asked(item, asker) if isinstance(item, Command) else item for item in items]
        self._queue.append(_Waiting(items, done))
        self._committers = [each for each in self._committers if not each.done()]
        if len(self._committers) < self._writer.overlap:
            self._committers.append(self._tasks.spawn(self._commit_all()))
        return done

    async def _commit_all(self) -> None:
        while self._queue:
            batch, size = [], 0
            while self._queue and size < MAX_BATCH:
                batch.append(self._queue.popleft())
                size += len(batch[-1].items)
            items = [item for waiting in batch for item in waiting.items]
            try:
                refusals = await self._commit_or_isolate(items)
            except Unavailable as error:
                if self._writer.is_service and self._trouble != str(error):
                    log().warning("a commit failed", cause=str(error), project=self.ledger.project)
                self.failed_at, self._trouble = time.monotonic(), str(error)
                for waiting in batch:
                    if not waiting.done.done():
                        waiting.done.set_exception(error)
                continue
            self.failed_at, self._trouble, first = float("-inf"), None, 0
            for waiting in batch:
                places = range(first, first := first + len(waiting.items))
                if not waiting.done.done():
                    waiting.done.set_result([refusals[at] for at in places if at in refusals] if refusals else [])
            if self._queue:
                await asyncio.sleep(0)  # on SQLite a commit never yields

    async def _commit_or_isolate(self, items: Sequence[Item]) -> dict[int, Refused]:
        """One item that trips a fault of ours must not fail the others: halve the batch until it stands alone."""
        try:
            commit = await self._writer.commit(items, time.time())
        except Unavailable:
            raise
        except Refused as error:  # by the database, so of every item alike
            raise Unavailable(str(error)) from error
        except Exception as error:
            if len(items) > 1:
                half = len(items) // 2
                refusals = await self._commit_or_isolate(items[:half])
                return refusals | {half + at: why for at, why in (await self._commit_or_isolate(items[half:])).items()}
            log().error("an event could not be applied", exc_info=error, **_about(items[0]))
            reason = f"it could not be applied: {error!r}"
            if isinstance(items[0], Incoming):
                await self._commit_or_isolate([dead_letter(items[0], reason, time.time())])
            return {0: Refused(reason)}
        self._follow_up(commit)
        return commit.refusals

    def _follow_up(self, commit: Commit) -> None:
        self.relay.send(commit.parcels, in_outbox=commit.in_outbox)
        if commit.notes and self._writer.is_service:
            count(self.figures, commit.notes, self._writer.team.agents if self._writer.team else (), time.time())
        if self._writer.driver is not None:
            for computation in commit.computations:
                if computation[:2] not in self._computing:
                    self._computing.add(computation[:2])
                    self._tasks.spawn(self._compute(computation))
            soon = time.time() + self.watch.lease_seconds / 4  # later ones are left to the sweep
            for task, at in commit.timers.items():
                if at < soon:
                    self._tasks.spawn(self._wake(task, at))
        self.followers.tell(commit.run_states)

    async def _wake(self, task: str, at: float) -> None:
        await asyncio.sleep(max(0.0, at - time.time()) + 0.002)
        with suppress(Unavailable):
            await self.commit([Due(task)])

    async def _compute(self, computation: Computation) -> None:
        try:
            async with self._room_to_compute:
                try:
                    result = await asyncio.to_thread(computation.work, self.artifacts)
                except Unavailable as error:  # the step's timer starts it again
                    log().warning("waiting for a server", cause=str(error), task_id=computation.task_id)
                    return
                except (WaybillError, OSError, MemoryError) as error:
                    result = StepError(str(error) or type(error).__name__)
            with suppress(Unavailable):
                await self.commit([Computed(computation.task_id, computation.label, result)])
        finally:
            self._computing.discard(computation[:2])

    async def sweep(self, channels: int) -> None:
        await self.relay.clear_confirmed()
        findings = await self._sweep.run(time.time(), time.monotonic(), channels)
        self.relay.send(findings.unsent, in_outbox=True)
        if findings.events:
            await self.commit(findings.events)

    async def finish(self) -> None:
        while running := [each for each in self._committers if not each.done()]:
            await asyncio.wait(running)
        with suppress(Unavailable):
            await self.relay.finish()
