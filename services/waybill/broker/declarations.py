"""Making queues, exchanges and bindings. Each call makes only what is missing, so a repeat mends."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from uuid import uuid4

from aiormq import Channel, ChannelNotFoundEntity, ChannelPreconditionFailed

from waybill.broker.addresses import is_transient
from waybill.broker.link import Link
from waybill.broker.topology import LEDGER, durable_arguments, transient_arguments
from waybill.contracts.topology import HEARTBEATS

_DECLARE_SECONDS = 10.0  # a new quorum queue holds an election first


async def declare_durable(link: Link, address: str) -> int:
    """Returns how many messages wait there.

    It looks first, since the broker refuses to declare a queue that another release made with other arguments.
    """
    try:
        return await _declare_durable(link, address, only_look=True)
    except ChannelNotFoundEntity:
        return await _declare_durable(link, address, only_look=False)


async def _declare_durable(link: Link, address: str, *, only_look: bool) -> int:
    async with _declaring(link) as channel:
        arguments = durable_arguments(address)
        declared = await channel.queue_declare(address, passive=only_look, durable=True, arguments={**arguments})
        await _declare_exchange(channel, address, address)
        return declared.message_count or 0


async def declare_heartbeats(link: Link, *queues: str) -> None:
    async with _declaring(link) as channel:
        await _declare_exchange(channel, HEARTBEATS, *queues)


async def declare_readable(link: Link, address: str) -> str:
    """Returns the queue from which to read this address.

    After a cut, a worker's queue is locked until the broker notices that the old connection is dead.
    """
    if not is_transient(address):
        await declare_durable(link, address)
        return address
    queue = f"{HEARTBEATS}.{uuid4().hex}" if address == HEARTBEATS else address
    async with _declaring(link) as channel:
        await channel.queue_declare(queue, exclusive=True, auto_delete=True, arguments={**transient_arguments()})
    if address == HEARTBEATS:
        await declare_heartbeats(link, queue)
    return queue


async def claim_vhost(link: Link, ledger_id: str, *queues: str) -> bool:
    """False if another ledger has it. The claim lasts while any of the queues that it was made with do."""
    # Of an exchange's arguments, this is the one that the broker compares with those that it already has.
    owner = {"alternate-exchange": f"{LEDGER}.{ledger_id}"}
    try:
        async with _declaring(link) as channel:
            await channel.exchange_declare(LEDGER, exchange_type="fanout", auto_delete=True, arguments={**owner})
            for queue in queues:
                await channel.queue_bind(queue, LEDGER)
    except ChannelPreconditionFailed:
        return False
    return True


@asynccontextmanager
async def _declaring(link: Link) -> AsyncIterator[Channel]:
    async with link.channel() as channel, asyncio.timeout(_DECLARE_SECONDS):
        yield channel


async def _declare_exchange(channel: Channel, exchange: str, *queues: str) -> None:
    await channel.exchange_declare(exchange, exchange_type="fanout", durable=True)
    for queue in queues:
        await channel.queue_bind(queue, exchange)
