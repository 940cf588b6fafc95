"""Takes a worker's reports to the broker. The cost is for each message and each commit, so they go in bundles."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from waybill.broker.base import Broker
from waybill.contracts.errors import Unavailable
from waybill.contracts.topology import REPORTS
from waybill.contracts.wire import bundle
from waybill.tasks import Tasks
from waybill.worker.attempt import Attempt

# Attempts this young are likely to end at any moment. No report waits longer than this for them.
LINGER_SECONDS = 0.01
CROWD = 32  # so many attempts, if reports follow each other closely, are taking turns on the runners
FULL_BUNDLE = 128  # from here on, more is gained by letting the orchestrator work while the worker does


class Courier:
    def __init__(self, broker: Broker, tasks: Tasks, running: dict[Attempt, Any]) -> None:
        """`running` is the worker's own collection, oldest first."""
        self._broker = broker
        self._tasks = tasks
        self._running = running
        self._outgoing: dict[bytes, None] = {}  # a repeat takes no second place
        self._sender: asyncio.Task[None] | None = None
        self._enough = asyncio.Event()
        self._last_at = self._gap_seconds = 0.0  # of the last report, and since the one before

    def send(self, payload: bytes) -> None:
        self._outgoing[payload] = None
        self._gap_seconds, self._last_at = (now := time.monotonic()) - self._last_at, now
        if self._sender is None or self._sender.done():
            self._sender = self._tasks.spawn(self._send_all())
        elif not self._enough.is_set() and not self._more_is_coming():
            self._enough.set()

    def _more_is_coming(self) -> bool:
        if len(self._outgoing) >= FULL_BUNDLE or not self._running:
            return False
        if len(self._running) >= CROWD and self._gap_seconds < LINGER_SECONDS:
            return True
        return time.time() - next(reversed(self._running)).started_at < LINGER_SECONDS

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
