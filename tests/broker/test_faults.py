"""RabbitMQ restarts, blocks, loses things and is cut off."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

import aiormq
import pytest
from aiormq import spec
from waybill.broker import publisher, subscription
from waybill.broker.rabbitmq import RabbitBroker
from waybill.broker.topology import durable_arguments
from waybill.contracts.errors import Refused, Unavailable
from waybill.contracts.topology import DEAD_LETTERS, HEARTBEATS, REPORTS

from tests.broker.readers import MAILBOX, OTHER_MAILBOX, WORKER, Inbox, stop, until, until_depth, until_published
from tests.servers import RabbitMQ

READABLE = (REPORTS, DEAD_LETTERS, HEARTBEATS, WORKER)


@pytest.fixture
def vhost(broker_url):
    return urlsplit(broker_url).path[1:]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(publisher, "PATIENCE_SECONDS", 1)


async def assert_all_flow(broker, inboxes, body):
    await until(lambda: all(map(broker.consuming, inboxes)))
    for address, inbox in inboxes.items():
        await until_published(broker, address, body)
        await inbox.skip_to(body)


@pytest.fixture
def quick_renewal(monkeypatch):
    monkeypatch.setattr(subscription, "RENEWAL_SECONDS", 0.3)


def events(logs):
    return [entry["event"] for entry in logs]


async def test_old_and_new_mail_flows_after_a_restart(rabbitmq, rabbit, broker_url, readers, logs):
    inboxes = {address: await readers.consume(rabbit, address) for address in READABLE}
    worker = readers.take(rabbit, MAILBOX, 4)
    await rabbit.publish(OTHER_MAILBOX, b"old")
    await asyncio.to_thread(rabbitmq.stop)
    await until(lambda: not any(map(rabbit.consuming, READABLE)))
    for call in (rabbit.publish(MAILBOX, b"lost"), rabbit.depth(MAILBOX), rabbit.declare()):
        with pytest.raises(Unavailable):
            await call
    await asyncio.to_thread(rabbitmq.start)

    await assert_all_flow(rabbit, inboxes, b"new")
    await until_published(rabbit, MAILBOX, b"new")
    await worker.skip_to(b"new")
    assert await readers.take(rabbit, OTHER_MAILBOX, 1).bodies(1) == [b"old"]
    assert events(logs).count("the broker is unreachable") == 1
    assert urlsplit(broker_url).password not in str(logs)


async def test_a_client_may_start_before_the_broker_and_the_mailbox(proxy, readers, logs):
    proxy.refuse(True)
    broker = readers.own(RabbitBroker(proxy.url))
    worker = readers.take(broker, MAILBOX, 1)
    with pytest.raises(Unavailable, match="unreachable"):
        await broker.publish(MAILBOX, b"lost")
    proxy.refuse(False)
    await until(lambda: f"cannot read {MAILBOX}" in events(logs))
    with pytest.raises(Unavailable):
        await broker.publish(MAILBOX, b"lost")
    await broker.declare(MAILBOX)
    await until_published(broker, MAILBOX, b"found")
    assert await worker.bodies(1) == [b"found"]


async def test_a_cut_does_not_cancel_a_handler(rabbit, proxy, readers):
    broker = readers.own(RabbitBroker(proxy.url))
    started, finished, finish = Inbox(), Inbox(), asyncio.Event()

    async def handle(delivery):
        await started.handle(delivery)
        await finish.wait()
        await finished.handle(delivery)

    await readers.consume(broker, REPORTS, handle)
    await rabbit.publish(REPORTS, b"report")
    await started.next()
    proxy.cut()
    await started.next()
    finish.set()
    assert await finished.bodies(2) == [b"report", b"report"]


async def test_cuts_under_load_lose_no_confirmed_message(rabbit, proxy, readers):
    broker = readers.own(RabbitBroker(proxy.url))
    reports = await readers.consume(broker, REPORTS)
    worker = readers.take(broker, MAILBOX, 100_000)
    bodies = {b"%d" % number for number in range(200)}

    async def send(address, share):
        for body in share:
            await until_published(broker, address, body)

    shares = [sorted(bodies)[start::8] for start in range(8)]
    sending = asyncio.gather(*(send(address, share) for address in (REPORTS, MAILBOX) for share in shares))
    for arrived in (10, 50, 100):
        await until(lambda arrived=arrived: reports.deliveries.qsize() >= arrived)
        proxy.cut()
    await sending
    for inbox in (reports, worker):
        missing = set(bodies)
        while missing:
            missing.discard((await inbox.next()).body)


async def test_a_worker_waits_for_its_queue_while_an_old_connection_locks_it(rabbit, broker_url, readers, logs):
    old = readers.own(RabbitBroker(broker_url))
    await readers.consume(old, WORKER)
    attaching = readers.start(readers.consume(rabbit, WORKER))
    await until(lambda: "RESOURCE_LOCKED" in str(logs))
    await old.close()
    inbox = await attaching
    await rabbit.publish(WORKER, b"grant")
    assert await inbox.bodies(1) == [b"grant"]


async def test_publishing_to_a_silent_broker_fails_and_then_recovers(rabbit, proxy, readers, impatient):
    broker = readers.own(RabbitBroker(proxy.url))
    await until_published(broker, MAILBOX, b"before")
    proxy.stall(True)
    with pytest.raises(Unavailable, match="did not answer"):
        await broker.publish(MAILBOX, b"during")
    proxy.stall(False)
    await until_published(broker, MAILBOX, b"after")
    await readers.take(rabbit, MAILBOX, 10).skip_to(b"after")


async def test_a_memory_alarm_stops_publishing_but_not_reading(rabbitmq, rabbit, readers, impatient, logs):
    await until_published(rabbit, MAILBOX, b"before")
    await asyncio.to_thread(rabbitmq.set_memory_alarm, True)
    try:
        with pytest.raises(Unavailable):
            for _ in range(10):
                await rabbit.publish(REPORTS, b"during")
        with pytest.raises(Unavailable, match="alarm"):
            await rabbit.publish(WORKER, b"refused without a wait")
        assert await readers.take(rabbit, MAILBOX, 1).bodies(1) == [b"before"]
        await until(lambda: "publishing is blocked" in events(logs))
        await until_depth(rabbit, MAILBOX, 0)
    finally:
        await asyncio.to_thread(rabbitmq.set_memory_alarm, False)
    await until_published(rabbit, REPORTS, b"after")
    await (await readers.consume(rabbit, REPORTS)).skip_to(b"after")
    assert events(logs).count("publishing is blocked") == 1


async def test_a_deleted_mailbox_is_declared_again_and_its_worker_follows(
    rabbitmq, rabbit, broker_url, readers, quick_renewal
):
    worker = readers.take(rabbit, MAILBOX, 10)
    await rabbit.publish(MAILBOX, b"before")
    await worker.next()
    await asyncio.to_thread(rabbitmq.delete_queue, broker_url, MAILBOX)
    with pytest.raises(Unavailable, match="missing"):
        await rabbit.publish(MAILBOX, b"lost")
    await until_depth(rabbit, MAILBOX, 0)
    await rabbit.publish(MAILBOX, b"after")
    assert await worker.bodies(1) == [b"after"]


@pytest.mark.parametrize("address", [MAILBOX, REPORTS])
async def test_a_reader_follows_a_queue_that_is_made_again_at_once(
    rabbitmq, rabbit, broker_url, readers, quick_renewal, address
):
    inbox = readers.take(rabbit, address, 100) if address == MAILBOX else await readers.consume(rabbit, address)
    for body in (b"1", b"2", b"3"):
        await asyncio.to_thread(rabbitmq.delete_queue, broker_url, address)
        await until_depth(rabbit, address, 0)
        await until_published(rabbit, address, body)
        await inbox.skip_to(body)


async def test_a_reader_declares_again_what_it_reads(rabbitmq, rabbit, broker_url, readers, logs):
    inboxes = {address: await readers.consume(rabbit, address) for address in (REPORTS, DEAD_LETTERS)}
    for address in inboxes:
        await asyncio.to_thread(rabbitmq.delete_queue, broker_url, address)
    await until(lambda: events(logs).count("recovered") == 2)
    await assert_all_flow(rabbit, inboxes, b"after")


async def test_declare_mends_exchanges_and_bindings(rabbitmq, rabbit, vhost, readers):
    inboxes = {address: await readers.consume(rabbit, address) for address in READABLE}
    await assert_all_flow(rabbit, inboxes, b"before")
    for exchange in (REPORTS, DEAD_LETTERS, HEARTBEATS):
        rabbitmq.api("DELETE", f"exchanges/{vhost}/{exchange}")
        with pytest.raises(Unavailable, match="NOT_FOUND"):
            await rabbit.publish(exchange, b"lost")
    rabbitmq.api("DELETE", f"bindings/{vhost}/e/{MAILBOX}/q/{MAILBOX}/~")
    with pytest.raises(Unavailable):
        await rabbit.publish(MAILBOX, b"lost")
    await rabbit.declare(MAILBOX)
    await assert_all_flow(rabbit, inboxes, b"after")
    await rabbit.publish(MAILBOX, b"after")
    await until_depth(rabbit, MAILBOX, 1)


async def test_a_deleted_exchange_does_not_wedge_the_others(rabbitmq, rabbit, vhost):
    async def burst(address):
        return await asyncio.gather(*(rabbit.publish(address, b"x") for _ in range(200)), return_exceptions=True)

    assert await burst(MAILBOX) == [None] * 200
    rabbitmq.api("DELETE", f"exchanges/{vhost}/{MAILBOX}")
    assert all(isinstance(result, Unavailable) for result in await burst(MAILBOX))
    await until_published(rabbit, OTHER_MAILBOX, b"x")
    for _ in range(3):
        refused, sent = await asyncio.gather(burst(MAILBOX), burst(OTHER_MAILBOX))
        assert all(isinstance(result, Unavailable) for result in refused)
        assert sent == [None] * 200


async def test_a_wrong_password_or_vhost_is_named(broker_url, readers, logs):
    password = urlsplit(broker_url).password
    for url, cause in [
        (broker_url.replace(password, "wrong-secret"), "check the password of 'admin'"),
        (broker_url + "-typo", "-typo' exists"),
    ]:
        with pytest.raises(Unavailable, match=cause) as raised:
            await readers.own(RabbitBroker(url)).declare()
        assert cause in logs[-1]["cause"]
        assert all(secret not in f"{raised.value} {logs}" for secret in (password, "wrong-secret"))


@pytest.mark.parametrize(
    "url", ["", "host:5672", "redis://:secret@host", "amqp://me:secret/x@host", "amqp://me:12#secret@host", "amqp://"]
)
def test_a_malformed_url_is_refused_without_being_shown(url):
    with pytest.raises(Refused, match="amqp://LOGIN") as raised:
        RabbitBroker(url)
    assert "secret" not in str(raised.value)


@pytest.fixture
def own_rabbitmq():
    with RabbitMQ() as server:
        yield server


async def test_mailboxes_that_are_deleted_as_they_are_made_do_not_break_the_broker(own_rabbitmq, readers):
    async def make(channel, mailbox):
        await channel.queue_declare(mailbox, durable=True, arguments=durable_arguments(mailbox), timeout=1)

    async def delete(channel, mailbox):
        for _ in range(10):
            await channel.queue_delete(mailbox, timeout=1)

    for turn in range(5):
        with suppress(aiormq.AMQPError):  # the race may cost a connection, but no more
            async with aiormq.connect(own_rabbitmq.url) as connection:
                races = [act(await connection.channel(), f"{turn}.{n}") for act in (make, delete) for n in range(30)]
                await asyncio.gather(*races, return_exceptions=True)
    broker = readers.own(RabbitBroker(own_rabbitmq.url))
    await until_depth(broker, MAILBOX, 0)
    await until_published(broker, MAILBOX, b"x")


async def test_queues_that_an_earlier_release_made_are_used_as_they_are(broker_url, readers):
    async with aiormq.connect(broker_url) as connection:
        channel = await connection.channel()
        for address in (MAILBOX, REPORTS):
            arguments = durable_arguments(address) | {"x-dead-letter-strategy": "at-least-once"}
            await channel.queue_declare(address, durable=True, arguments=arguments)
            sender = spec.Basic.Properties(user_id=urlsplit(broker_url).username)
            await channel.basic_publish(b"old", routing_key=address, properties=sender)
    broker = readers.own(RabbitBroker(broker_url))
    await broker.declare(MAILBOX)
    for address in (MAILBOX, REPORTS):
        await broker.publish(address, b"new")
    for inbox in (readers.take(broker, MAILBOX, 2), await readers.consume(broker, REPORTS)):
        assert await inbox.bodies(2) == [b"old", b"new"]


async def test_a_resolver_that_is_slower_than_a_connect_is_waited_for(broker_url, readers, slow_resolver, monkeypatch):
    monkeypatch.setattr("waybill.broker.link._CONNECT_SECONDS", slow_resolver.seconds / 2)
    await until_depth(readers.own(RabbitBroker(broker_url.replace("127.0.0.1", slow_resolver.name))), MAILBOX, 0)


async def test_a_vhost_is_claimed_while_any_orchestrator_of_a_ledger_listens(broker_url, proxy, readers):
    first, second, other = (readers.own(RabbitBroker(url)) for url in (broker_url, proxy.url, broker_url))

    async def is_free():
        with suppress(Refused):
            await other.claim("other")
            return True

    for broker in (first, second):
        await broker.claim("ours")
    first_inbox, second_inbox = [await readers.consume(broker, HEARTBEATS) for broker in (first, second)]
    await stop(first_inbox.task)
    proxy.refuse(True)
    proxy.cut()
    await until(lambda: not second.consuming(HEARTBEATS))
    proxy.refuse(False)
    await until(lambda: second.consuming(HEARTBEATS))
    assert not await is_free()
    await stop(second_inbox.task)
    await until(is_free)
