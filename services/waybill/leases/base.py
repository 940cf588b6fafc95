"""Where workers leave their latest heartbeat. Losing it all changes no result."""

from typing import Protocol

from waybill.contracts.heartbeat import Heartbeat


class Leases(Protocol):
    async def beat(self, heartbeat: Heartbeat, keep_seconds: float) -> None:
        """Replace the worker's heartbeat. Raises Unavailable, within a second or so."""

    async def read(self, project: str) -> list[Heartbeat]:
        """The latest heartbeat of each worker that is still kept. Raises Unavailable, within a second or so."""

    async def close(self) -> None: ...
