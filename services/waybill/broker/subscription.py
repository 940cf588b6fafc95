"""One consumer on one channel, and how its messages become deliveries."""

import asyncio
from collections.abc import Awaitable, Callable

from aiormq import Channel
from aiormq.abc import DeliveredMessage

from waybill.broker.base import Delivery
from waybill.broker.topology import Speakers
from waybill.contracts.errors import Unavailable
from waybill.contracts.topology import DEAD_LETTERS, HEARTBEATS, REPORTS

_CONSUMER_TAG = "waybill"


class Subscription:
    def __init__(self, channel: Channel, address: str, speakers: Speakers) -> None:
        self.channel = channel
        self._address = address
        self._speakers = speakers
        self._left = False
        self._woken = asyncio.Event()
        self._closing = channel.closing
        self._closing.add_done_callback(lambda _: self._woken.set())
        channel.on_consumer_cancel_callbacks.add(lambda _: self._woken.set())

    async def start(self, queue: str, arrive: Callable[[Delivery, int], Awaitable[None]], prefetch: int | None) -> None:
        """Calls `arrive` with each delivery and its tag, in order. With no prefetch, nothing is acknowledged."""

        async def on_message(message: DeliveredMessage) -> None:
            if not self._left:
                await arrive(self._read(message), message.delivery_tag or 0)

        if prefetch is not None:
            await self.channel.basic_qos(prefetch_count=prefetch)
        await self.channel.basic_consume(queue, on_message, no_ack=prefetch is None, consumer_tag=_CONSUMER_TAG)

    def wake(self) -> None:
        self._woken.set()

    @property
    def woken(self) -> bool:
        return self._woken.is_set()

    async def wait(self) -> None:
        """Returns after `wake`. Raises if the broker ends the subscription first."""
        await self._woken.wait()
        if self._closing.done():
            self._closing.result()
        if self._closing.done() or _CONSUMER_TAG not in self.channel.consumers:
            raise Unavailable(f"the broker stopped delivering {self._address}, as it does when a queue is deleted")

    async def cancel(self) -> None:
        """Returns once all that was sent before the cancel has arrived."""
        await self.channel.basic_cancel(_CONSUMER_TAG)

    def leave(self) -> None:
        """Whatever arrives from now on goes back to its queue when the channel closes."""
        self._left = True

    def _read(self, message: DeliveredMessage) -> Delivery:
        properties = message.header.properties
        speaker = self._speakers.identify(properties.user_id)
        deaths = (properties.headers or {}).get("x-death")
        if self._address == DEAD_LETTERS:
            match deaths:
                case [{"queue": str(queue), "reason": str(reason)}, *_]:  # the latest death comes first
                    return Delivery(message.body, speaker, queue, reason)
            return Delivery(message.body, speaker, DEAD_LETTERS, "unknown")
        if self._address in (REPORTS, HEARTBEATS) and (deaths or message.exchange != self._address):
            # Permissions do not tell a queue from an exchange, so a confined login can bind or dead-letter what it
            # may read to what it may write. The orchestrator's own messages would then come back under its name.
            speaker = None
        return Delivery(message.body, speaker, self._address)
