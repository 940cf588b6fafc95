"""The broker of embedded mode: bounded queues on one event loop."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable

from waybill.broker.addresses import is_transient
from waybill.broker.base import Delivery, Slots
from waybill.broker.handlers import handled, taken
from waybill.contracts import limits
from waybill.contracts.errors import Unavailable
from waybill.contracts.topology import DEAD_LETTERS, Speaker

_OURSELVES = Speaker()


class _Queue:
    def __init__(self) -> None:
        self.waiting: deque[Delivery] = deque(maxlen=limits.MAX_MAILBOX_LENGTH)
        self._arrived = asyncio.Event()

    def put(self, delivery: Delivery) -> None:
        self.waiting.append(delivery)
        self._arrived.set()

    def put_back(self, delivery: Delivery) -> None:
        self.waiting.appendleft(delivery)
        self._arrived.set()

    async def wait(self) -> None:
        while not self.waiting:
            self._arrived.clear()
            await self._arrived.wait()


class MemoryBroker:
    def __init__(self) -> None:
        self._durable: defaultdict[str, _Queue] = defaultdict(_Queue)
        self._readers: dict[str, list[_Queue]] = {}

    async def declare(self, *mailboxes: str) -> None:
        """A queue is made when it is first used."""

    async def publish(self, address: str, body: bytes) -> None:
        delivery = Delivery(body, _OURSELVES, address)
        if is_transient(address):
            for queue in self._readers.get(address, ()):
                queue.put(delivery)
            return
        queue = self._durable[address]
        if len(queue.waiting) == queue.waiting.maxlen:
            raise Unavailable(f"{address} is full, with {len(queue.waiting)} messages")
        queue.put(delivery)

    async def depth(self, mailbox: str) -> int:
        return len(self._durable[mailbox].waiting)

    async def consume(self, address: str, handle: Callable[[Delivery], Awaitable[None]]) -> None:
        queue = _Queue() if is_transient(address) else self._durable[address]
        room = asyncio.Semaphore(limits.MAX_OVERLAPPING_HANDLERS)

        async def deliver(delivery: Delivery) -> None:
            try:
                await self._deliver(address, handle, delivery)
            except asyncio.CancelledError:
                queue.put_back(delivery)
                raise
            finally:
                room.release()

        self._readers.setdefault(address, []).append(queue)
        try:
            async with asyncio.TaskGroup() as handlers:
                while True:
                    await queue.wait()
                    await room.acquire()
                    if queue.waiting:
                        handlers.create_task(deliver(queue.waiting.popleft()))
                    else:
                        room.release()
        finally:
            self._readers[address].remove(queue)
            if not self._readers[address]:
                del self._readers[address]

    async def _deliver(self, address: str, handle: Callable[[Delivery], Awaitable[None]], delivery: Delivery) -> None:
        failures = 0
        while not await handled(handle, delivery) and not is_transient(address):
            failures += 1
            if failures > limits.MAX_DELIVERIES and address != DEAD_LETTERS:
                self._bury(delivery, "delivery_limit")
                return
            await asyncio.sleep(limits.REDELIVERY_PAUSE_SECONDS)

    async def take(self, mailbox: str, slots: Slots, handle: Callable[[Delivery], bool]) -> None:
        queue = self._durable[mailbox]
        while True:
            await queue.wait()
            if slots.free() <= 0:
                await slots.wait_for_free()
                continue
            delivery = queue.waiting.popleft()
            if not taken(handle, delivery):
                self._bury(delivery, "rejected")

    def _bury(self, delivery: Delivery, reason: str) -> None:
        self._durable[DEAD_LETTERS].put(delivery._replace(death=reason))

    def consuming(self, address: str) -> bool:
        return address in self._readers

    async def close(self) -> None:
        """There is nothing to release."""
