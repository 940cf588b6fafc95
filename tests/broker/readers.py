"""Stand-ins for the two services, as a broker sees them."""

import asyncio
from contextlib import suppress

from waybill.contracts.errors import Unavailable
from waybill.contracts.topology import mailbox, worker_queue

from tests.waiting import first_true

MAILBOX = mailbox("shop", "scan")
OTHER_MAILBOX = mailbox("shop", "write")
WORKER = worker_queue("shop", "scan.w1")
PATIENCE_SECONDS = 30


async def until(condition):
    """For states of a server, which give no signal. `condition` may be async; Unavailable counts as not yet."""
    await first_true(condition, PATIENCE_SECONDS, despite=[Unavailable])


async def until_published(broker, address, body):
    async def published():
        await broker.publish(address, body)
        return True

    await until(published)


async def until_depth(broker, address, expected):
    async def reached():
        return await broker.depth(address) == expected

    await until(reached)


async def stop(task):
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task


class Inbox:
    def __init__(self):
        self.deliveries = asyncio.Queue()
        self.task = None

    async def handle(self, delivery):
        self.deliveries.put_nowait(delivery)

    async def next(self):
        return await asyncio.wait_for(self.deliveries.get(), PATIENCE_SECONDS)

    async def bodies(self, count):
        return [(await self.next()).body for _ in range(count)]

    async def skip_to(self, body):
        """After a fault, earlier messages may come again."""
        while (await self.next()).body != body:
            pass


class Worker(Inbox):
    """Each request takes a slot until `release`, except one that reads "bad" or "crash"."""

    def __init__(self, slots):
        super().__init__()
        self._free = slots
        self._released = asyncio.Event()
        self.fewest_free = slots

    def free(self):
        return self._free

    async def wait_for_free(self):
        while self._free <= 0:
            self._released.clear()
            await self._released.wait()

    def release(self, slots=1):
        self._free += slots
        self._released.set()

    def handle(self, delivery):
        if delivery.body == b"crash":
            raise RuntimeError("a bug in the handler")
        if delivery.body == b"bad":
            return False
        self._free -= 1
        self.fewest_free = min(self.fewest_free, self._free)
        self.deliveries.put_nowait(delivery)
        return True


class Readers:
    """Starts readers and clients, and ends them with the test."""

    def __init__(self):
        self._tasks = []
        self._brokers = []

    def own(self, broker):
        self._brokers.append(broker)
        return broker

    def start(self, coroutine):
        self._tasks.append(asyncio.create_task(coroutine))
        return self._tasks[-1]

    async def consume(self, broker, address, handle=None):
        inbox = Inbox()
        inbox.task = self.start(broker.consume(address, handle or inbox.handle))
        await until(lambda: broker.consuming(address))
        return inbox

    def take(self, broker, address, slots):
        worker = Worker(slots)
        worker.task = self.start(broker.take(address, worker, worker.handle))
        return worker

    async def close(self):
        for task in self._tasks:
            await stop(task)
        for broker in self._brokers:
            await broker.close()
