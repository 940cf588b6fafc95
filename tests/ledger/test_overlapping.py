"""A desk on PostgreSQL decides one commit while the one before is written. The simulator never does."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from random import Random
from types import SimpleNamespace

import pytest
from waybill.contracts.errors import Unavailable
from waybill.contracts.wire import unpack
from waybill.core.commands import Cancel
from waybill.core.watch import Watch
from waybill.ledger.postgres import PostgresDatabase
from waybill.orchestrator import writer
from waybill.orchestrator.desk import Desk
from waybill.tasks import Tasks, until_available

from tests.ledger.driver import VARIED, Driver, new_writer, query, submit

pytestmark = pytest.mark.parametrize("location", ["postgres"], indirect=True)

WIDE = {"steps": [{"id": "s", "agent": "echo", "for_each": list(range(250)), "input": "{{ item }}"}]}


@pytest.fixture
async def tasks():
    yield (tasks := Tasks())
    await tasks.cancel()


def new_desk(ledger, tasks, host, copies=lambda: 1):
    async def publish(address, message):
        for each in unpack(message) * copies():
            host.worker.receive(each.envelope)

    async def depth(mailbox):
        return 0

    return Desk(new_writer(ledger), Watch(2), SimpleNamespace(publish=publish, depth=depth), None, tasks)


@pytest.fixture
async def desk(ledger, tasks, driver):
    """Calm, and with an accept on its way."""
    desk = new_desk(ledger, tasks, driver)
    await desk.commit([submit("r")])
    for _ in range(writer.CALM_TURNS + 1):
        await desk.commit([])
    return desk


async def until_a_commit_waits(ledger):
    while not await query(ledger, "SELECT 1 FROM pg_locks WHERE NOT granted"):
        await asyncio.sleep(0.01)


async def test_followers_hear_only_of_what_was_committed(desk, driver, connect):
    other = await connect()
    with desk.followers.stops_of(["r"]) as stops:
        async with other.transaction():
            first = desk.commit([driver.reports.pop()])
            await until_a_commit_waits(other)
            second = desk.commit([Cancel("r")])
            await asyncio.sleep(0)
        await first
        assert not stops.all_seen.done()
        await second
        assert stops.all_seen.done()


async def test_what_comes_while_a_desk_finishes_is_committed(desk, driver, connect):
    other = await connect()
    async with other.transaction():
        desk.commit([driver.reports.pop()])
        await until_a_commit_waits(other)
        finishing = asyncio.create_task(desk.finish())
        await asyncio.sleep(0)
        late = desk.commit([submit("late", WIDE)])
    await finishing
    assert late.result() == []


class HurriedHost(Driver):
    """Its clock runs fast, so that what is lost is soon repeated."""

    def clock(self):
        return time.monotonic() * 5

    def start(self, attempt):
        asyncio.get_running_loop().call_later(attempt.epoch % 5 / 1000, super().start, attempt)


@pytest.mark.parametrize("seed", range(3))
async def test_work_is_done_once_through_failed_commits_repeats_losses_and_another_writer(
    ledger, connect, tasks, seed, monkeypatch
):
    random, met, host, write_if = Random(seed), Counter(), HurriedHost(ledger), PostgresDatabase.write_if

    async def failing_at_times(*arguments):
        met["overlapped"] += desks[0]._writer._writing._waiters is not None  # some commit has had to queue
        is_written = random.random() > 0.02 and await write_if(*arguments)
        if random.random() < 0.02:
            raise Unavailable("the connection broke")
        return is_written

    def copies():
        return random.choices([0, 1, 2], [1, 60, 2])[0]

    async def give(item):
        met["refused"] += len(await until_available(desks[random.random() < 0.02].commit, [item]))

    async def sweep():
        while True:
            desks[0].watch.hear(host.worker.heartbeat())
            with suppress(Unavailable):
                await desks[0].sweep(2)
            await asyncio.sleep(0.1)

    monkeypatch.setattr(writer, "CALM_TURNS", 1)
    monkeypatch.setattr(writer, "MAX_CACHE_BYTES", 100_000 * 100**seed)
    monkeypatch.setattr(PostgresDatabase, "write_if", failing_at_times)
    desks = [new_desk(each, tasks, host, copies) for each in (ledger, await connect())]
    runs = {"wide": WIDE} | {f"varied{number}": VARIED for number in range(8)}
    for work in (sweep(), *(give(submit(name, plan)) for name, plan in runs.items())):
        tasks.spawn(work)
    while host.worker.attempts or len(await ledger.upkeep.ended_runs("9")) < len(runs):
        await asyncio.sleep(0.001)
        host.worker.tick()
        taken, host.reports = host.reports[:4], host.reports[4:]
        for report in taken:
            for _ in range(copies()):
                tasks.spawn(give(report))

    assert met["overlapped"] and not met["refused"]
    assert set(host.starts.values()) == {1} and len(host.effects) == 24
    assert not any(host.worker.roster.used.values())
    for name in runs:
        assert (await ledger.history.run(name)).state == "COMPLETED"
        assert (await ledger.audit.compare(name)).differences == []
