"""The fleet's broker, on RabbitMQ 3.10 and later."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from aiormq import Channel

from waybill.broker.addresses import is_transient
from waybill.broker.base import Delivery, Slots
from waybill.broker.declarations import claim_vhost, declare_durable, declare_heartbeats, declare_readable
from waybill.broker.endpoint import Endpoint
from waybill.broker.faults import Troubles, failing_as_unavailable, reconnecting
from waybill.broker.handlers import handled
from waybill.broker.intake import Intake
from waybill.broker.link import Link
from waybill.broker.mending import Mender
from waybill.broker.properties import tolerate_malformed
from waybill.broker.publisher import Publisher
from waybill.broker.subscription import Subscription
from waybill.broker.topology import LEDGER, Speakers
from waybill.contracts import limits
from waybill.contracts.errors import Refused, Unavailable
from waybill.contracts.topology import DEAD_LETTERS, HEARTBEATS, REPORTS

_TAKEN = (
    "an orchestrator of another ledger uses this vhost of RabbitMQ, and each would discard the other's results. "
    f"Stop it, or give this fleet a vhost of its own; if none runs, delete the exchange {LEDGER}"
)


class RabbitBroker:
    def __init__(self, url: str) -> None:
        tolerate_malformed()
        endpoint = Endpoint(url)
        self._speakers = Speakers(endpoint.vhost, endpoint.login)
        self._troubles = Troubles(str(endpoint))
        self._publisher = Publisher(Link(endpoint, "publishing", self._troubles), endpoint.login, self._troubles)
        self._reading = Link(endpoint, "reading", self._troubles)
        self._mender = Mender(endpoint)
        self._ledger_id: str | None = None
        self._attached: dict[asyncio.TaskGroup, tuple[str, str]] = {}  # the address and the queue of each `consume`
        # It logs each failed try, with a traceback; Troubles logs the cause once.
        logging.getLogger("aiormq").setLevel(logging.CRITICAL)

    async def claim(self, ledger_id: str) -> None:
        """Raises Refused if another ledger's orchestrator is here. The claim is held while heartbeats are read."""
        self._ledger_id, is_free = ledger_id, True
        with suppress(Unavailable), failing_as_unavailable("claim the vhost"):  # work is taken while the broker is away
            is_free = await claim_vhost(self._reading, ledger_id)
        if not is_free:
            raise Refused(_TAKEN)

    async def declare(self, *mailboxes: str) -> None:
        with failing_as_unavailable("declare the queues"):
            for address in (DEAD_LETTERS, REPORTS, *mailboxes):
                await declare_durable(self._reading, address)
            listeners = [queue for address, queue in self._attached.values() if address == HEARTBEATS]
            await declare_heartbeats(self._reading, *listeners)

    async def ping(self) -> None:
        with failing_as_unavailable("open a channel"):
            async with self._reading.channel():
                pass

    async def depth(self, mailbox: str) -> int:
        with failing_as_unavailable(f"declare {mailbox}"):
            return await declare_durable(self._reading, mailbox)

    async def publish(self, address: str, body: bytes) -> None:
        try:
            await self._publisher.publish(address, body)
        except Unavailable as error:
            if address != REPORTS and not is_transient(address):  # a mailbox, so this is an orchestrator
                self._mender.suspect(address, error)
            raise

    async def consume(self, address: str, handle: Callable[[Delivery], Awaitable[None]]) -> None:
        # Handlers are not the channel's tasks, which would be cancelled in mid-commit when a connection is lost.
        async with asyncio.TaskGroup() as handlers:
            async for attempt in reconnecting():
                with attempt:
                    try:
                        while True:
                            await self._consume_once(address, handle, handlers)
                    finally:
                        self._attached.pop(handlers, None)

    async def _consume_once(
        self, address: str, handle: Callable[[Delivery], Awaitable[None]], handlers: asyncio.TaskGroup
    ) -> None:
        transient = is_transient(address)
        running: set[asyncio.Task[object]] = set()

        async def arrive(delivery: Delivery, tag: int) -> None:
            task: asyncio.Task[object]
            if not transient:
                task = handlers.create_task(_handle_and_settle(subscription.channel, handle, delivery, tag))
            elif len(running) < limits.MAX_MAILBOX_LENGTH:  # no prefetch bounds these
                task = handlers.create_task(handled(handle, delivery))
            else:
                return
            running.add(task)
            task.add_done_callback(running.discard)

        async with self._subscribe(address) as subscription:
            queue = await declare_readable(self._reading, address)
            await subscription.start(queue, arrive, None if transient else limits.MAX_OVERLAPPING_HANDLERS)
            ledger_id = address == HEARTBEATS and self._ledger_id
            if ledger_id and not await claim_vhost(self._reading, ledger_id, queue):
                raise Unavailable(_TAKEN)
            self._troubles.clear(address)
            self._attached[handlers] = address, queue
            await subscription.wait(idle=lambda: not transient and not running)

    async def take(self, mailbox: str, slots: Slots, handle: Callable[[Delivery], bool]) -> None:
        while True:
            await reconnecting()(self._take_once, mailbox, slots, handle)

    async def _take_once(self, mailbox: str, slots: Slots, handle: Callable[[Delivery], bool]) -> None:
        # A new channel each time: closing it returns a delivery that crossed the cancel, which aiormq would drop.
        async with self._subscribe(mailbox) as subscription:
            while slots.free() <= 0:
                await slots.wait_for_free()
            intake = Intake(subscription, slots, handle)
            await subscription.start(mailbox, intake.arrive, intake.window)
            self._troubles.clear(mailbox)
            await intake.finish()

    @asynccontextmanager
    async def _subscribe(self, address: str) -> AsyncIterator[Subscription]:
        link = self._reading
        try:
            with failing_as_unavailable(f"read {address}"):
                async with link.channel() as channel:
                    subscription = Subscription(channel, address, self._speakers)
                    try:
                        yield subscription
                    finally:
                        subscription.leave()
        except Unavailable as error:
            if link.connected:
                self._troubles.report(address, f"cannot read {address}", error)
                if address == REPORTS:
                    self._mender.suspect(address, error)
            raise

    def consuming(self, address: str) -> bool:
        return any(attached == address for attached, _ in self._attached.values())

    def trouble(self) -> str | None:
        """What it last failed to do and has not done since, in words that name no server or queue."""
        if kinds := self._troubles.kinds:
            is_reading = all(kind.startswith("cannot read") for kind in kinds)
            return "it cannot read one of its queues" if is_reading else "the broker is not taking its messages"
        return None

    async def close(self) -> None:
        parts = self._publisher, self._reading, self._mender
        await asyncio.gather(*(part.close() for part in parts))


async def _handle_and_settle(
    channel: Channel, handle: Callable[[Delivery], Awaitable[None]], delivery: Delivery, tag: int
) -> None:
    done = await handled(handle, delivery)
    if not done:
        await asyncio.sleep(limits.REDELIVERY_PAUSE_SECONDS)
    # If the channel is gone, so is its hold on the message, which comes again.
    with suppress(Unavailable), failing_as_unavailable("settle a message"):
        if done:
            await channel.basic_ack(tag, wait=False)
        else:
            await channel.basic_reject(tag, requeue=True, wait=False)  # unlike a nack, it counts on every version
