"""Another AMQP client on the fleet's vhost."""

import asyncio
from contextlib import suppress

import aio_pika
from yarl import URL

from tests.fleet.waiting import until


def _on_channel(url, use):
    async def connected():
        async with await aio_pika.connect(url) as connection:
            return await use(await connection.channel())

    return asyncio.run(connected())


def publish(url, address, *bodies):
    async def use(channel):
        exchange = await channel.get_exchange(address)
        for body in bodies:
            await exchange.publish(aio_pika.Message(body, user_id=URL(url).user), routing_key=address)

    _on_channel(url, use)


def await_queue(url, queue):
    """An orchestrator is ready a moment before its mailboxes are, and makes a deleted one again only on need."""

    async def exists(channel):
        with suppress(aio_pika.exceptions.ChannelNotFoundEntity):
            return await channel.get_queue(queue)

    until(lambda: _on_channel(url, exists), f"the queue {queue}")


def depth(url, queue):
    async def use(channel):
        return (await channel.declare_queue(queue, passive=True)).declaration_result.message_count

    return _on_channel(url, use)


def take(url, queue, *, reject=False):
    """The body of the first message that waits there, if any does."""

    async def use(channel):
        message = await (await channel.get_queue(queue)).get(fail=False)
        if message:
            await (message.reject() if reject else message.ack())
        return message and message.body

    return _on_channel(url, use)
