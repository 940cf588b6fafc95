"""What both back ends promise."""

import asyncio

import pytest
from waybill.broker.base import Delivery
from waybill.broker.memory import MemoryBroker
from waybill.broker.rabbitmq import RabbitBroker
from waybill.contracts import limits
from waybill.contracts.errors import Unavailable
from waybill.contracts.topology import DEAD_LETTERS, HEARTBEATS, REPORTS, Speaker, mailbox

from tests.broker.readers import MAILBOX, OTHER_MAILBOX, WORKER, Inbox, stop, until, until_depth, until_published


@pytest.fixture(params=["memory", "rabbitmq"])
def connect(request, monkeypatch):
    """Makes another client of the same broker."""
    monkeypatch.setattr(limits, "MAX_DELIVERIES", 3)
    monkeypatch.setattr(limits, "REDELIVERY_PAUSE_SECONDS", 0)
    if request.param == "memory":
        shared = MemoryBroker()
        return lambda: shared
    url = request.getfixturevalue("broker_url")
    return lambda: RabbitBroker(url)


@pytest.fixture
async def broker(connect, readers):
    broker = readers.own(connect())
    await broker.declare(MAILBOX)
    return broker


def numbered(count):
    return [b"%d" % number for number in range(count)]


async def publish_all(broker, address, bodies):
    await asyncio.gather(*(broker.publish(address, body) for body in bodies))


async def test_any_bytes_arrive_unchanged_and_in_order(broker, readers):
    bodies = [b"", b"\xff\x00", bytes(range(256)) * 8192, *numbered(20)]
    for address in (REPORTS, HEARTBEATS, WORKER):
        assert not broker.consuming(address)
        inbox = await readers.consume(broker, address)
        for body in bodies:
            await broker.publish(address, body)
        assert [await inbox.next() for _ in bodies] == [Delivery(body, Speaker(), address) for body in bodies]
        await stop(inbox.task)
        assert not broker.consuming(address)


async def test_handlers_overlap_up_to_a_bound(broker, readers):
    started, finish = Inbox(), asyncio.Event()

    async def handle(delivery):
        await started.handle(delivery)
        await finish.wait()

    await publish_all(broker, REPORTS, numbered(limits.MAX_OVERLAPPING_HANDLERS + 5))
    await readers.consume(broker, REPORTS, handle)
    await started.bodies(limits.MAX_OVERLAPPING_HANDLERS)
    await until_depth(broker, REPORTS, 5)
    finish.set()
    assert len(await started.bodies(5)) == 5


async def test_only_an_unfinished_report_goes_to_the_next_reader(broker, readers):
    started = Inbox()

    async def handle(delivery):
        await started.handle(delivery)
        if delivery.body == b"slow":
            await asyncio.Event().wait()

    first = await readers.consume(broker, REPORTS, handle)
    for body in (b"quick", b"slow", b"quick too"):
        await broker.publish(REPORTS, body)
    await started.bodies(3)
    await stop(first.task)
    await until_depth(broker, REPORTS, 1)
    assert await (await readers.consume(broker, REPORTS)).bodies(1) == [b"slow"]


async def test_a_report_that_always_fails_becomes_a_dead_letter_which_is_never_dropped(broker, readers, logs):
    reports, letters, kept = [], [], Inbox()

    async def fail(delivery):
        reports.append(delivery)
        raise RuntimeError("a bug in the handler")

    async def fail_for_long(delivery):
        letters.append(delivery)
        if len(letters) < 25:  # more than RabbitMQ 4 allows by default
            raise RuntimeError("the ledger is away")
        await kept.handle(delivery)

    await readers.consume(broker, REPORTS, fail)
    await readers.consume(broker, DEAD_LETTERS, fail_for_long)
    await broker.publish(REPORTS, b"poison")
    assert await kept.next() == Delivery(b"poison", Speaker(), REPORTS, "delivery_limit")
    assert len(reports) == limits.MAX_DELIVERIES + 1
    assert logs[0]["event"] == "a message's handler failed"


async def test_every_listener_hears_a_heartbeat_and_none_is_kept(broker, connect, readers):
    await broker.publish(HEARTBEATS, b"unheard")
    inboxes = [await readers.consume(client, HEARTBEATS) for client in (broker, readers.own(connect()))]
    await asyncio.sleep(0)  # in process, the first listener already made `consuming` true
    await broker.publish(HEARTBEATS, b"heard")
    assert [await inbox.bodies(1) for inbox in inboxes] == [[b"heard"], [b"heard"]]


async def test_a_message_to_a_worker_that_is_gone_is_dropped(broker, readers):
    await broker.publish(WORKER, b"too early")
    other = await readers.consume(broker, WORKER + "0")
    await broker.publish(WORKER + "0", b"behind it")
    assert await other.bodies(1) == [b"behind it"]
    inbox = await readers.consume(broker, WORKER)
    await broker.publish(WORKER, b"in time")
    assert await inbox.bodies(1) == [b"in time"]


async def test_a_busy_worker_holds_nothing_that_an_idle_one_could_take(broker, readers):
    await publish_all(broker, MAILBOX, numbered(100))
    left, seen = 100, []
    for slots in (1, 2, 3, 7, 40):
        worker = readers.take(broker, MAILBOX, slots)
        seen += await worker.bodies(slots)
        left -= slots
        await until_depth(broker, MAILBOX, left)
        assert worker.fewest_free == 0
    seen += await readers.take(broker, MAILBOX, 100).bodies(left)
    assert sorted(seen) == sorted(numbered(100))


async def test_workers_that_fill_and_empty_get_each_request_once(broker, connect, readers):
    workers = [readers.take(readers.own(connect()), MAILBOX, slots) for slots in (1, 4, 32)]
    seen = []

    async def work(worker):
        while True:
            seen.append((await worker.next()).body)
            asyncio.get_running_loop().call_later(len(seen) % 7 / 200, worker.release)

    for worker in workers:
        readers.start(work(worker))
    await publish_all(broker, MAILBOX, numbered(500))
    await until(lambda: len(seen) >= 500)
    assert sorted(seen) == sorted(numbered(500))
    assert min(worker.fewest_free for worker in workers) >= 0


async def test_a_request_that_is_not_taken_becomes_a_dead_letter(broker, readers, logs):
    for body in (b"bad", b"crash", b"good"):
        await broker.publish(MAILBOX, body)
    assert await readers.take(broker, MAILBOX, 1).next() == Delivery(b"good", Speaker(), MAILBOX)
    dead = await readers.consume(broker, DEAD_LETTERS)
    assert {await dead.next(), await dead.next()} == {
        Delivery(body, Speaker(), MAILBOX, "rejected") for body in (b"bad", b"crash")
    }


async def test_a_full_mailbox_pushes_back_and_loses_nothing(broker, readers, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_MAILBOX_LENGTH", 10)
        assert await broker.depth(OTHER_MAILBOX) == 0
    accepted = []
    with pytest.raises(Unavailable, match="full"):
        for body in numbered(50):
            await broker.publish(OTHER_MAILBOX, body)
            accepted.append(body)
    assert len(accepted) >= 10
    await broker.publish(MAILBOX, b"other mail flows")
    worker = readers.take(broker, OTHER_MAILBOX, 100)
    assert await worker.bodies(len(accepted)) == accepted
    await until_published(broker, OTHER_MAILBOX, b"room again")
    await worker.skip_to(b"room again")


async def test_names_do_not_change_the_kind_of_an_address(broker):
    address = mailbox("worker", "worker")
    await broker.declare(address)
    await broker.publish(address, b"kept")
    await broker.declare(address)
    await until_depth(broker, address, 1)
