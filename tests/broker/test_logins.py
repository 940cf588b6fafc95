"""An agent's login can do its job and nothing else, and the broker says who published."""

from urllib.parse import urlsplit

import aio_pika
import pytest
from aio_pika.exceptions import ChannelPreconditionFailed
from aiormq import ChannelAccessRefused
from waybill.broker.base import Delivery
from waybill.broker.logins import ensure_login, remove_login
from waybill.broker.rabbitmq import RabbitBroker
from waybill.contracts.errors import Refused, Unavailable
from waybill.contracts.topology import DEAD_LETTERS, HEARTBEATS, REPORTS, Speaker, mailbox, worker_queue

from tests.broker.readers import MAILBOX, OTHER_MAILBOX, WORKER, until
from tests.servers import Proxy

SCAN = Speaker("shop", "scan")


@pytest.fixture
def whose(rabbitmq, broker_url):
    return broker_url, rabbitmq.management_url, *SCAN


@pytest.fixture
async def agent_url(whose, rabbit):
    return await ensure_login(*whose)


@pytest.fixture
async def raw(agent_url):
    """A plain AMQP connection under the agent's login."""
    async with await aio_pika.connect(agent_url) as connection:
        yield connection


async def new_channel(connection):
    return await (await connection.channel()).get_underlay_channel()


def signed(url):
    return aio_pika.Message(b"", user_id=urlsplit(url).username).properties


async def test_a_worker_can_do_its_job_and_speaks_as_its_agent(rabbit, agent_url, readers):
    agent = readers.own(RabbitBroker(agent_url))
    grants = await readers.consume(agent, WORKER)
    await rabbit.publish(WORKER, b"grant")
    assert await grants.bodies(1) == [b"grant"]
    await rabbit.publish(MAILBOX, b"bad")
    await rabbit.publish(MAILBOX, b"request")
    assert await readers.take(agent, MAILBOX, 1).bodies(1) == [b"request"]
    assert await (await readers.consume(rabbit, DEAD_LETTERS)).next() == Delivery(
        b"bad", Speaker(), MAILBOX, "rejected"
    )
    for address in (REPORTS, HEARTBEATS):
        inbox = await readers.consume(rabbit, address)
        await agent.publish(address, b"news")
        assert await inbox.next() == Delivery(b"news", SCAN, address)


async def test_a_dead_report_keeps_its_speaker(rabbit, agent_url, readers):
    await readers.own(RabbitBroker(agent_url)).publish(REPORTS, b"bad")
    readers.take(rabbit, REPORTS, 1)
    assert await (await readers.consume(rabbit, DEAD_LETTERS)).next() == Delivery(b"bad", SCAN, REPORTS, "rejected")


async def test_the_login_can_do_nothing_else(rabbit, raw, readers):
    neighbours = [worker_queue("shop", "write.w1"), worker_queue("shop", "scanner.w1"), worker_queue("bank", "scan.w1")]
    foreign = [OTHER_MAILBOX, mailbox("shop", "scanner"), mailbox("bank", "scan")]
    await rabbit.declare(*foreign)
    await readers.consume(rabbit, neighbours[0])
    forbidden = [
        *(lambda c, q=q: c.basic_consume(q, print) for q in (*foreign, REPORTS, DEAD_LETTERS, neighbours[0])),
        *(lambda c, q=q: c.queue_declare(q, exclusive=True) for q in (*neighbours, "", f"{HEARTBEATS}.mine")),
        *(lambda c, e=e: c.basic_publish(b"", exchange=e) for e in (MAILBOX, OTHER_MAILBOX, DEAD_LETTERS)),
        *(lambda c, q=q: c.basic_publish(b"", routing_key=q) for q in (OTHER_MAILBOX, neighbours[0])),
        *(lambda c, q=q: c.queue_delete(q) for q in (MAILBOX, REPORTS)),
        *(lambda c, e=e: c.queue_bind(WORKER, e) for e in (OTHER_MAILBOX, REPORTS, HEARTBEATS)),
        lambda c: c.queue_purge(REPORTS),
        lambda c: c.queue_unbind(REPORTS, REPORTS),
        lambda c: c.exchange_delete(REPORTS),
    ]
    await (await new_channel(raw)).queue_declare(WORKER, exclusive=True)
    for attempt in forbidden:
        with pytest.raises(ChannelAccessRefused):
            await attempt(await new_channel(raw))


async def test_a_forged_user_id_is_refused_and_a_missing_one_names_nobody(rabbit, broker_url, raw, readers):
    with pytest.raises(ChannelPreconditionFailed, match="user_id"):
        await (await new_channel(raw)).basic_publish(b"forged", exchange=REPORTS, properties=signed(broker_url))
    await (await new_channel(raw)).basic_publish(b"unsigned", exchange=REPORTS)
    assert await (await readers.consume(rabbit, REPORTS)).next() == Delivery(b"unsigned", None, REPORTS)


async def test_the_orchestrators_own_mail_turned_back_at_it_names_nobody(rabbit, raw, readers):
    reports = await readers.consume(rabbit, REPORTS)
    channel = await new_channel(raw)
    await channel.queue_declare(
        WORKER, exclusive=True, arguments={"x-message-ttl": 0, "x-dead-letter-exchange": REPORTS}
    )
    await rabbit.publish(WORKER, b"grant")
    assert await reports.next() == Delivery(b"grant", None, REPORTS)
    await channel.queue_bind(REPORTS, MAILBOX)
    await rabbit.publish(MAILBOX, b"request")
    assert await reports.next() == Delivery(b"request", None, REPORTS)


async def test_a_missing_permission_is_named(agent_url, readers, logs):
    agent = readers.own(RabbitBroker(agent_url))
    readers.take(agent, OTHER_MAILBOX, 1)
    await until(lambda: logs)
    assert "ACCESS_REFUSED" in logs[0]["cause"] and OTHER_MAILBOX in logs[0]["cause"]
    with pytest.raises(Unavailable, match="ACCESS_REFUSED"):
        await agent.publish(OTHER_MAILBOX, b"request")


async def test_a_second_call_refreshes_permissions_and_keeps_the_password(rabbitmq, whose, agent_url, readers):
    url = urlsplit(agent_url)
    rabbitmq.api("DELETE", f"permissions{url.path}/{url.username}")
    assert await ensure_login(*whose) is None
    await readers.own(RabbitBroker(agent_url)).publish(REPORTS, b"report")


async def test_rotation_and_removal_end_the_old_password(whose, agent_url, readers):
    rotated = readers.own(RabbitBroker(await ensure_login(*whose, rotate=True)))
    with pytest.raises(Unavailable, match="refused the login"):
        await readers.own(RabbitBroker(agent_url)).publish(REPORTS, b"report")
    await readers.consume(rotated, WORKER)
    await remove_login(*whose)
    await remove_login(*whose)
    await until(lambda: not rotated.consuming(WORKER))
    with pytest.raises(Unavailable, match="refused the login"):
        await rotated.publish(REPORTS, b"report")


async def test_two_fleets_share_no_login(rabbitmq, rabbit, broker_url, agent_url, readers):
    theirs = await ensure_login(rabbitmq.url, rabbitmq.management_url, *SCAN)
    assert urlsplit(theirs).username != urlsplit(agent_url).username
    await readers.own(RabbitBroker(agent_url)).publish(REPORTS, b"ours")

    vhost = urlsplit(broker_url).path
    rabbitmq.api("PUT", f"permissions{vhost}/{urlsplit(theirs).username}", {"configure": "", "write": ".*", "read": ""})
    await readers.own(RabbitBroker(urlsplit(theirs)._replace(path=vhost).geturl())).publish(REPORTS, b"theirs")
    reports = await readers.consume(rabbit, REPORTS)
    assert [(await reports.next()).speaker for _ in range(2)] == [SCAN, None]


async def test_a_call_that_failed_halfway_is_finished_by_the_next(rabbitmq, broker_url):
    later = broker_url + "-later"
    with pytest.raises(Refused, match="-later' exists"):
        await ensure_login(later, rabbitmq.management_url, *SCAN)
    rabbitmq.api("PUT", f"vhosts{urlsplit(later).path}", {})
    async with await aio_pika.connect(await ensure_login(later, rabbitmq.management_url, *SCAN)) as connection:
        assert not connection.is_closed
    rabbitmq.delete_vhost(later)


async def test_the_management_url_as_people_write_it(rabbitmq, broker_url):
    bare = "http://" + rabbitmq.management_url.rpartition("@")[2]
    for url in (bare, f"{bare}/", f"{bare}/api/", f"{bare}/#/"):
        assert await ensure_login(broker_url, url, *SCAN, rotate=True)
    with pytest.raises(Refused, match="administrator tag") as raised:
        await ensure_login(broker_url, bare.replace("//", "//admin:wrong-secret@"), *SCAN)
    assert "wrong-secret" not in str(raised.value)
    with pytest.raises(Refused, match="check that URL"):
        await remove_login(broker_url, f"{bare}/elsewhere", *SCAN)
    with pytest.raises(Refused, match="cannot name a login"):
        await ensure_login(broker_url, bare, "shop", "a.b")
    with Proxy(bare) as proxy, pytest.raises(Unavailable, match="rabbitmq_management"):
        proxy.refuse(True)
        await ensure_login(broker_url, proxy.url, *SCAN)
