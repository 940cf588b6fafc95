"""The heartbeats of embedded mode."""

import time
from collections import defaultdict

from waybill.contracts.heartbeat import Heartbeat


class MemoryLeases:
    def __init__(self) -> None:
        self._projects: defaultdict[str, dict[str, tuple[Heartbeat, float]]] = defaultdict(dict)

    async def beat(self, heartbeat: Heartbeat, keep_seconds: float) -> None:
        self._projects[heartbeat.project][heartbeat.worker] = heartbeat, time.monotonic() + keep_seconds

    async def read(self, project: str) -> list[Heartbeat]:
        now = time.monotonic()
        kept = {worker: entry for worker, entry in self._projects[project].items() if entry[1] > now}
        self._projects[project] = kept
        return [heartbeat for heartbeat, _ in kept.values()]

    async def close(self) -> None:
        """There is nothing to release."""
