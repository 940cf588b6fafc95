"""Takes a worker's reports to the broker. The cost is for each message and each commit, so they go in bundles."""

import asyncio
import time
from collections.abc import Reversible
from contextlib import suppress

from waybill.broker.base import Broker
from waybill.contracts.errors import Unavailable
from waybill.contracts.topology import REPORTS
from waybill.contracts.wire import bundle
from waybill.tasks import Tasks
from waybill.worker.attempt import Attempt

# Attempts this young are likely to end at any moment. No report waits longer than this for them.
LINGER_SECONDS = 0.01
FULL_BUNDLE = 64  # from here on, more is gained by letting the orchestrator work while the worker does


class Courier:
    def __init__(self, broker: Broker, tasks: Tasks, running: Reversible[Attempt]) -> None:
        """`running` is the worker's own collection, oldest first."""
        self._broker = broker
        self._tasks = tasks
        self._running = running
        self._outgoing: dict[bytes, None] = {}  # a repeat takes no second place
        self._sender: asyncio.Task[None] | None = None
        self._enough = asyncio.Event()

    def send(self, payload: bytes) -> None:
        self._outgoing[payload] = None
        if self._sender is None or self._sender.done():
            self._sender = self._tasks.spawn(self._send_all())
        elif not self._enough.is_set() and not self._more_is_coming():
            self._enough.set()

    def _more_is_coming(self) -> bool:
        newest = next(reversed(self._running), None)
        return (
            len(self._outgoing) < FULL_BUNDLE
            and newest is not None
            and time.time() - newest.started_at < LINGER_SECONDS
        )

    async def _send_all(self) -> None:
        while self._outgoing:
            if self._more_is_coming():
                self._enough.clear()
                timer = asyncio.get_running_loop().call_later(LINGER_SECONDS, self._enough.set)
                await self._enough.wait()
                timer.cancel()
            payloads, self._outgoing = self._outgoing, {}
            with suppress(Unavailable):  # the protocol repeats what matters
                for message in bundle(payloads):
                    await self._broker.publish(REPORTS, message)
