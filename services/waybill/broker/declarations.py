"""Making queues, exchanges and bindings. Each call makes only what is missing, so a repeat mends."""

import asyncio
from uuid import uuid4

from aiormq import Channel

from waybill.broker.addresses import is_transient
from waybill.broker.topology import durable_arguments, transient_arguments
from waybill.contracts.topology import HEARTBEATS

_DECLARE_SECONDS = 10.0  # a new quorum queue holds an election first


async def declare_exchange(channel: Channel, exchange: str, *queues: str) -> None:
    async with asyncio.timeout(_DECLARE_SECONDS):
        await channel.exchange_declare(exchange, exchange_type="fanout", durable=True)
        for queue in queues:
            await channel.queue_bind(queue, exchange)


async def declare_durable(channel: Channel, address: str) -> int:
    """Returns how many messages wait there."""
    async with asyncio.timeout(_DECLARE_SECONDS):
        declared = await channel.queue_declare(address, durable=True, arguments={**durable_arguments(address)})
    await declare_exchange(channel, address, address)
    return declared.message_count or 0


async def declare_readable(channel: Channel, address: str) -> str:
    """Returns the queue from which to read this address.

    After a cut, a worker's queue is locked until the broker notices that the old connection is dead.
    """
    if not is_transient(address):
        await declare_durable(channel, address)
        return address
    queue = f"{HEARTBEATS}.{uuid4().hex}" if address == HEARTBEATS else address
    await channel.queue_declare(queue, exclusive=True, auto_delete=True, arguments={**transient_arguments()})
    if address == HEARTBEATS:
        await declare_exchange(channel, HEARTBEATS, queue)
    return queue
