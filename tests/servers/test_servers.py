"""The faults that other tests rely on really happen."""

import asyncio
import ipaddress
import subprocess
import sys
from pathlib import Path

import aio_pika
import asyncpg
import psutil
import pytest
import redis

from tests.servers import Postgres, RabbitMQ, Redis, clean_environment
from tests.servers.warden import is_alive

QUORUM = {"x-queue-type": "quorum"}


async def query(url, statement):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(statement)
    finally:
        await connection.close()


async def test_postgres_keeps_its_data_through_a_crash_and_a_restart():
    with Postgres() as server:
        url = server.new_database()
        await query(url, "CREATE TABLE kept AS SELECT 7 AS number")
        server.kill()
        with pytest.raises(OSError):
            await query(url, "SELECT 1")
        server.start()
        server.restart()
        assert await query(url, "SELECT number FROM kept") == 7
        assert await query(url, "SHOW fsync") == "on"
        assert await query(server.new_database(), "SELECT to_regclass('kept')") is None


def test_redis_keeps_its_data_until_wiped():
    with Redis() as server, redis.Redis.from_url(server.new_database()) as client:
        client.set("key", "kept")
        server.kill()
        server.start()
        assert client.get("key") == b"kept"
        server.wipe()
        assert client.get("key") is None


async def test_rabbitmq_times_out_a_consumer_and_keeps_its_message_through_a_crash():
    with RabbitMQ(consumer_timeout_seconds=1) as server:
        url = server.new_vhost()
        async with await aio_pika.connect(url) as connection:
            channel = await connection.channel()
            queue = await channel.declare_queue("mail", durable=True, arguments=QUORUM)
            await channel.default_exchange.publish(aio_pika.Message(b"kept"), "mail")
            ended = asyncio.Event()
            # From 4.3 the timeout cancels the consumer; before, it closes the channel.
            channel.close_callbacks.add(lambda *_: ended.set())
            (await channel.get_underlay_channel()).on_consumer_cancel_callbacks.add(lambda *_: ended.set())
            await queue.consume(asyncio.Queue().put)
            await asyncio.wait_for(ended.wait(), 30)
        server.kill()
        server.start()
        async with await aio_pika.connect(url) as connection:
            received = asyncio.Queue()
            await (await (await connection.channel()).get_queue("mail")).consume(received.put)
            assert (await received.get()).body == b"kept"


async def publish_twice(channel):
    # A connection is blocked once it is seen to publish, so its first message may pass.
    for _ in range(2):
        await channel.default_exchange.publish(aio_pika.Message(b""), "mail")


async def test_the_memory_alarm_holds_up_publishers(rabbitmq, broker_url):
    async with await aio_pika.connect(broker_url) as connection:
        channel = await connection.channel()
        await channel.declare_queue("mail", durable=True)
        rabbitmq.set_memory_alarm(True)
        try:
            publishing = asyncio.create_task(publish_twice(channel))
            confirmed, _ = await asyncio.wait([publishing], timeout=0.5)
            assert not confirmed
        finally:
            rabbitmq.set_memory_alarm(False)
        await publishing


async def test_a_deleted_queue_is_gone(rabbitmq, broker_url):
    async with await aio_pika.connect(broker_url) as connection:
        channel = await connection.channel()
        await channel.declare_queue("mail/box", durable=True, arguments=QUORUM)
        rabbitmq.delete_queue(broker_url, "mail/box")
        with pytest.raises(aio_pika.exceptions.ChannelNotFoundEntity):
            await (await connection.channel()).get_queue("mail/box")


def test_servers_listen_only_on_loopback(postgres, rabbitmq, redis_server):
    if rabbitmq.source == "docker":
        pytest.skip("a container's sockets are not this process's children")
    listening = []
    for child in psutil.Process().children():
        if is_alive(child):
            listening += [each.laddr for each in child.net_connections("tcp") if each.status == psutil.CONN_LISTEN]
    assert {postgres.port, rabbitmq.port, redis_server.port} <= {address.port for address in listening}
    assert [address for address in listening if not ipaddress.ip_address(address.ip).is_loopback] == []


def test_nothing_outlives_a_killed_owner(redis_server):
    if redis_server.source == "docker":
        pytest.skip("testcontainers' own reaper removes containers")
    program = "from tests.servers import *; kept = Postgres().start(), Redis().start(); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", program],
        cwd=Path(__file__).parents[2],
        env=clean_environment(WAYBILL_TEST_SERVERS=redis_server.source),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as owner:
        assert owner.stdout.readline()
        left = psutil.Process(owner.pid).children(recursive=True)
        folders = [
            Path(child.cmdline()[-1]) for child in psutil.Process(owner.pid).children() if "-P" in child.cmdline()
        ]
        assert len(folders) == 2
        owner.kill()
    for _ in range(300):
        if not (left := [process for process in psutil.wait_procs(left, timeout=0.1)[1] if is_alive(process)]):
            break
    assert left == []
    assert not any(folder.exists() for folder in folders)
