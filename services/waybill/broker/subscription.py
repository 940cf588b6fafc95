"""One consumer on one channel, and how its messages become deliveries."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiormq import Channel
from aiormq.abc import DeliveredMessage

from waybill.broker.base import Delivery
from waybill.broker.topology import Speakers
from waybill.contracts.errors import Unavailable
from waybill.contracts.topology import DEAD_LETTERS, HEARTBEATS, REPORTS

_CONSUMER_TAG = "waybill"
_ANSWER_SECONDS = 10.0
# If a queue is deleted and made again within a moment, RabbitMQ 3 moves its consumers over without a word, and then
# passes them nothing. Only a new channel mends that, so on those versions a silent subscription is renewed.
RENEWAL_SECONDS = 3.0


class Subscription:
    def __init__(self, channel: Channel, address: str, speakers: Speakers) -> None:
        self.channel = channel
        self._address = address
        self._speakers = speakers
        self._left = False
        self._heard = False
        self._woken = asyncio.Event()
        self._closing = channel.closing
        self._closing.add_done_callback(lambda _: self._woken.set())
        channel.on_consumer_cancel_callbacks.add(lambda _: self._woken.set())

    async def start(self, queue: str, arrive: Callable[[Delivery, int], Awaitable[None]], prefetch: int | None) -> None:
        """Calls `arrive` with each delivery and its tag, in order. With no prefetch, nothing is acknowledged."""

        async def on_message(message: DeliveredMessage) -> None:
            self._heard = True
            if not self._left:
                await arrive(self._read(message), message.delivery_tag or 0)

        async with asyncio.timeout(_ANSWER_SECONDS):
            if prefetch is not None:
                await self.channel.basic_qos(prefetch_count=prefetch)
            await self.channel.basic_consume(queue, on_message, no_ack=prefetch is None, consumer_tag=_CONSUMER_TAG)

    def wake(self) -> None:
        self._woken.set()

    @property
    def woken(self) -> bool:
        return self._woken.is_set()

    async def wait(self, idle: Callable[[], bool]) -> None:
        """Returns after `wake`, or when the reader is idle and should subscribe anew. Raises if the broker ends it."""
        may_go_deaf = str(self.channel.connection.server_properties.get("version")).startswith("3.")
        while not self.woken:
            self._heard = False
            with suppress(TimeoutError):
                async with asyncio.timeout(RENEWAL_SECONDS if may_go_deaf else None):
                    await self._woken.wait()
            if not self._heard and idle():
                self.wake()
        if self._closing.done():
            self._closing.result()
        if self._closing.done() or _CONSUMER_TAG not in self.channel.consumers:
            raise Unavailable(f"the broker stopped delivering {self._address}, as it does when a queue is deleted")

    async def cancel(self) -> None:
        """Returns once all that was sent before the cancel has arrived."""
        await self.channel.basic_cancel(_CONSUMER_TAG, timeout=_ANSWER_SECONDS)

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
