"""A fleet's worker, on RabbitMQ and Redis. It holds no database login, and imports no ledger."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from waybill.broker.rabbitmq import RabbitBroker
from waybill.contracts import topology
from waybill.contracts.errors import Refused
from waybill.files import load_team
from waybill.leases.redis import RedisLeases
from waybill.logs import log
from waybill.operations.home import make_home
from waybill.settings import Settings
from waybill.tasks import Tasks
from waybill.telemetry.figures import Figures, Series
from waybill.worker.service import Worker

WATCH_SECONDS = 1.0


class Health:
    """Of a worker that may not have started yet."""

    def __init__(self) -> None:
        self._watched: tuple[Worker, RabbitBroker, str] | None = None
        self._counted = Figures()

    def watch(self, worker: Worker, broker: RabbitBroker, own_queue: str) -> None:
        worker.figures, self._watched = self._counted, (worker, broker, own_queue)

    def not_ready(self) -> str | None:
        if self._watched is None:
            return "it is loading its agents"
        worker, broker, own_queue = self._watched
        if worker.roster.closed:
            return "it is stopping"
        return broker.trouble() if broker.consuming(own_queue) else "it is not reading from the broker"

    def figures(self) -> Figures:
        numbers: dict[Series, float] = {("waybill_worker_ready",): self.not_ready() is None}
        if self._watched:
            roster = self._watched[0].roster
            for agent in roster.specs:
                numbers["waybill_worker_busy_slots", agent] = roster.used[agent]
                numbers["waybill_worker_slots", agent] = roster.concurrency[agent]
        return self._counted.beside(numbers)


@asynccontextmanager
async def fleet_worker(
    settings: Settings, team_path: Path, only: Collection[str] | None, health: Health | None = None
) -> AsyncIterator[Worker]:
    """It follows edits to the team file. On leaving, running attempts are stopped and handed back."""
    settings.require("worker", "broker_url", "redis_url")
    stamp, team = _stamp(team_path), load_team(team_path)
    broker, leases, chores = RabbitBroker(settings.broker_url), RedisLeases(settings.redis_url), Tasks()
    make_home(settings.home)
    worker = Worker(
        broker,
        leases,
        team_folder=team_path.absolute().parent,
        home=settings.home,
        lease_seconds=settings.lease_seconds,
        project=settings.project,
        only=only,
        api_url=settings.url or None,
    )

    own_queue = topology.worker_queue(settings.project, worker.id)

    async def announce() -> None:
        while not broker.consuming(own_queue):
            await asyncio.sleep(0.02)
        log().info("worker ready", worker=worker.id, agents=sorted(only or team.agents))

    async with AsyncExitStack() as stack:
        stack.push_async_callback(broker.close)
        stack.push_async_callback(leases.close)
        await stack.enter_async_context(worker.running(team))
        stack.push_async_callback(chores.cancel)
        if health:
            health.watch(worker, broker, own_queue)
        chores.spawn(announce())
        chores.spawn(_follow_edits(worker, team_path, stamp))
        yield worker


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        about = path.stat()
    except OSError:
        return None
    return about.st_mtime_ns, about.st_size, about.st_ino


async def _follow_edits(worker: Worker, path: Path, stamp: tuple[int, int, int] | None) -> None:
    while True:
        await asyncio.sleep(WATCH_SECONDS)
        earlier, stamp = stamp, _stamp(path)
        if stamp != earlier:
            try:
                await worker.serve(load_team(path))
                log().info("the team file has changed, and is served", file=str(path))
            except (Refused, OSError) as error:
                log().warning("the team file has changed, and cannot be served in full", cause=str(error))
