"""What the two services need from a broker. Addresses come from `contracts.topology`."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

from waybill.contracts.topology import Speaker


class Delivery(NamedTuple):
    body: bytes
    speaker: Speaker | None  # None if the message names no login, or one that is not Waybill's
    address: str  # for a dead letter, where it died
    death: str | None = None  # the broker's reason for a dead letter


class Slots(Protocol):
    """A worker's room for one agent."""

    def free(self) -> int: ...

    async def wait_for_free(self) -> None: ...


class Broker(Protocol):
    async def declare(self, *mailboxes: str) -> None:
        """Create these mailboxes and the fixed queues, if they are missing. Raises Unavailable."""

    async def publish(self, address: str, body: bytes) -> None:
        """Return once the broker has the message. Raises Unavailable, soon, if it is away, blocked or full.

        A message to a worker that is gone, or a heartbeat that nobody listens to, is dropped.
        """

    async def depth(self, mailbox: str) -> int:
        """How many messages wait. A deleted mailbox is declared again. Raises Unavailable."""

    async def consume(self, address: str, handle: Callable[[Delivery], Awaitable[None]]) -> None:
        """Read reports, dead letters, heartbeats or a worker's queue until cancelled, through any outage.

        Handlers start in the order of delivery and may overlap. A message is acknowledged after its handler returns;
        if that raises, a report or dead letter comes again. Heartbeats and a worker's messages come at most once.
        """

    async def take(self, mailbox: str, slots: Slots, handle: Callable[[Delivery], bool]) -> None:
        """Read a mailbox until cancelled, through any outage, holding no more messages than there are free slots.

        A message is acknowledged if `handle` returns True, and otherwise becomes a dead letter.
        """

    def consuming(self, address: str) -> bool:
        """Whether `consume` is attached to this address now."""

    async def close(self) -> None: ...
