"""The worker: it gives its protocol a broker, a clock and real agents."""

import asyncio
import os
import re
import secrets
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from waybill.agents.base import Agent, Outcome, Unsuccessful
from waybill.broker.base import Broker, Delivery
from waybill.contracts import topology
from waybill.contracts.calls import CallAnswer
from waybill.contracts.envelope import FromWorker, Request
from waybill.contracts.errors import Refused, Unavailable
from waybill.contracts.heartbeat import Heartbeat
from waybill.contracts.team import Team
from waybill.contracts.wire import Opened, unpack
from waybill.core.watch import BEATS_PER_LEASE
from waybill.leases.base import Leases
from waybill.logs import log, logs_envelopes
from waybill.tasks import Tasks
from waybill.telemetry.envelopes import ids_of, log_message
from waybill.telemetry.figures import Figures
from waybill.telemetry.spans import traces_are_on
from waybill.worker.attempt import Attempt
from waybill.worker.courier import Courier
from waybill.worker.job import AttemptJob
from waybill.worker.protocol import WorkerProtocol
from waybill.worker.reception import Reception
from waybill.worker.staff import Staff
from waybill.worker.tracing import Tracing

TICK_SECONDS = 0.05
HAND_BACK_SECONDS = 5.0


def new_worker_id(only: Collection[str] | None) -> str:
    """New at each start. A worker of one agent starts with its name, as that agent's own login demands."""
    host = re.sub(r"[^A-Za-z0-9-]", "-", socket.gethostname())[:40]
    prefix = f"{next(iter(only))}." if only and len(only) == 1 else ""
    return f"{prefix}{host}-{os.getpid()}-{secrets.token_hex(4)}"


class _Room:
    def __init__(self, free: Callable[[], int]) -> None:
        self.free = free
        self.freed = asyncio.Event()

    async def wait_for_free(self) -> None:
        while self.free() <= 0:
            self.freed.clear()
            await self.freed.wait()


class Worker:
    clock = staticmethod(time.monotonic)
    time_of_day = staticmethod(time.time)

    def __init__(
        self,
        broker: Broker,
        leases: Leases,
        *,
        team_folder: Path,
        home: Path,
        lease_seconds: float,
        project: str = "default",
        only: Collection[str] | None = None,
        needed: Collection[str] | None = None,
        api_url: str | None = None,
        external: Mapping[str, Agent] | None = None,
    ) -> None:
        """It serves `only` these agents, or else all of the team that `serve` is given.

        If the `needed` agents are named, any other is loaded by its first step, which fails if it cannot be.
        """
        self._broker = broker
        self._leases = leases
        self._api_urls = [api_url] if api_url else None  # in place of those that orchestrators advertise
        self._protocol = WorkerProtocol(project, new_worker_id(only), lease_seconds, self)
        self.id = self._protocol.id
        self._staff = Staff(self._protocol.roster, team_folder, home, only, needed, external or {})
        self.reception = Reception(self._protocol, home, self.slot_freed)
        self._tasks = Tasks()
        self._intake = Tasks()
        self._rooms: dict[str, _Room] = {}
        self._running: dict[Attempt, asyncio.Task[Outcome]] = {}
        self._answers: dict[str, asyncio.Future[CallAnswer]] = {}
        self._courier = Courier(broker, self._tasks, self._running)
        self._has_work = asyncio.Event()
        self._is_idle = asyncio.Event()
        self._is_idle.set()
        self._tracing = Tracing() if traces_are_on() else None
        self._logs_envelopes = logs_envelopes()
        self.roster = self._protocol.roster
        self.figures: Figures | None = None  # kept if someone can ask for them

    @asynccontextmanager
    async def running(self, team: Team) -> AsyncIterator[None]:
        """Raises Refused if an agent cannot start. On leaving, running attempts are stopped and handed back."""
        protocol = self._protocol
        try:
            self._tasks.spawn(self._broker.consume(topology.worker_queue(protocol.project, self.id), self._on_direct))
            await self.serve(team)
            self._tasks.spawn(self._tick())
            # Both channels always, so that it does not matter which of them an orchestrator can hear.
            self._tasks.spawn(self._beat(self._beat_through_broker))
            self._tasks.spawn(self._beat(lambda beat: self._leases.beat(beat, 3 * protocol.lease_seconds)))
            yield
        finally:
            protocol.interrupt()
            await self._intake.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_idle.wait(), HAND_BACK_SECONDS)
            await self.reception.close()
            await self._tasks.cancel()
            await self._staff.close()

    async def serve(self, team: Team) -> None:
        """Take up the team's new and changed agents, while running."""
        try:
            await self._staff.hire(team)
        except Refused:
            if self._rooms:
                self._open_mailboxes()
            raise
        self._open_mailboxes()
        await self._staff.retire_old_revisions()

    def _open_mailboxes(self) -> None:
        roster = self._protocol.roster
        for agent in roster.specs:
            if agent not in self._rooms:
                self._rooms[agent] = _Room(partial(roster.wanted, agent))
                self._intake.spawn(self._take(agent))
            self.slot_freed(agent)  # its concurrency may have risen
        if roster.interactive:
            self.reception.open()

    @property
    def attempts(self) -> list[Attempt]:
        """Those that are running."""
        return list(self._running)

    async def drain(self) -> None:
        """Take nothing new, and return once all that it holds is settled."""
        self._protocol.drain()
        await self._intake.cancel()
        await self._is_idle.wait()

    async def _take(self, agent: str) -> None:
        project = self._protocol.project
        while not self._broker.consuming(topology.worker_queue(project, self.id)):
            await asyncio.sleep(0.01)  # or the first grants would have nowhere to go
        await self._broker.take(topology.mailbox(project, agent), self._rooms[agent], partial(self._on_mail, agent))

    def _on_mail(self, agent: str, delivery: Delivery) -> bool:
        if self._logs_envelopes:
            log_message("received", delivery.body)
        match unpack(delivery.body):
            case [Opened(Request(owner_epoch=None) as request, _)] if request.recipient == agent:
                self._protocol.receive(request)
                self._note_load()
                return True
        return False

    async def _on_direct(self, delivery: Delivery) -> None:
        if self._logs_envelopes:
            log_message("received", delivery.body)
        for item in unpack(delivery.body):
            if not isinstance(item, Opened):
                log().warning("an unreadable message for this worker was dropped", reason=item.reason)
            elif not isinstance(item.envelope, FromWorker) and item.envelope.recipient in self._rooms:
                self._protocol.receive(item.envelope)
        self._note_load()

    def _note_load(self) -> None:
        busy, idle = self._has_work, self._is_idle
        raised, lowered = (busy, idle) if self._protocol.attempts else (idle, busy)
        raised.set()
        lowered.clear()

    async def _tick(self) -> None:
        while await self._has_work.wait():
            await asyncio.sleep(TICK_SECONDS)
            self._protocol.tick()

    async def _beat(self, publish: Callable[[Heartbeat], Awaitable[None]]) -> None:
        while True:
            with suppress(Unavailable):
                await publish(self._protocol.heartbeat())
            # In short sleeps, since a request may bring a shorter lease.
            began = self.clock()
            while (left := began + self._protocol.lease_seconds / BEATS_PER_LEASE - self.clock()) > 0:
                await asyncio.sleep(min(left, 0.25) + 0.001)

    async def _beat_through_broker(self, beat: Heartbeat) -> None:
        await self._broker.publish(topology.HEARTBEATS, beat.model_dump_json(exclude_defaults=True).encode())

    def send(self, payload: bytes) -> None:
        if self._logs_envelopes:
            log_message("sent", payload)
        self._courier.send(payload)

    def start(self, attempt: Attempt) -> None:
        if self._api_urls:
            attempt.request.body.api_urls = self._api_urls
        job = AttemptJob(attempt, self._protocol, self._answers, self._tracing)
        task = self._running[attempt] = self._tasks.spawn(self._staff.run(job))
        task.add_done_callback(partial(self._ended, attempt))

    def _ended(self, attempt: Attempt, task: asyncio.Task[Outcome]) -> None:
        del self._running[attempt]
        try:
            # A thread cannot be killed, so it may end well after a stop. That stands, unless a limit stopped it.
            is_over_limit = attempt.stop_reason is not None and attempt.stop_reason[0] != "stopped"
            outcome = None if task.cancelled() or is_over_limit else task.result()
            self._protocol.finish(attempt, outcome)
        except Exception as error:  # ours, not the agent's; the step must still end
            log().exception(
                "an attempt met a fault of the worker's", **ids_of(attempt.request) | {"owner_epoch": attempt.epoch}
            )
            outcome = Unsuccessful("crashed", f"the worker failed: {error!a}"[:1000])
            self._protocol.finish(attempt, outcome)
        if self._tracing:
            self._tracing.attempt_ended(attempt, attempt.word_for(outcome))
        if self.figures:
            self.figures.numbers["waybill_worker_attempts_total", attempt.agent, attempt.word_for(outcome)] += 1
            self.figures.times["waybill_worker_attempt_seconds", attempt.agent].add(time.time() - attempt.started_at)

    def stop(self, attempt: Attempt) -> None:
        self._running[attempt].cancel()

    def answer(self, message_id: str, answer: CallAnswer) -> None:
        if self._api_urls and answer.outcome == "located":
            answer.api_urls = self._api_urls
        if (waiting := self._answers.get(message_id)) and not waiting.done():
            waiting.set_result(answer)

    def slot_freed(self, agent: str) -> None:
        self._rooms[agent].freed.set()
