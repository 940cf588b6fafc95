"""Replaces a queue that is listed, but takes and gives nothing.

A crash of RabbitMQ just after a quorum queue was declared leaves it with no leader, for good. Deleting a mailbox or
the reports loses nothing: whatever still matters is sent again.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from waybill.broker.declarations import declare_durable
from waybill.broker.endpoint import Endpoint
from waybill.broker.faults import Troubles, failing_as_unavailable
from waybill.broker.link import Link
from waybill.contracts.errors import Unavailable
from waybill.logs import log

_SILENCE_SECONDS = 5.0  # both before and after the broker itself has answered
_DELETE_SECONDS = 30.0  # it first waits for the leader too


class Mender:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._looks: dict[str, asyncio.Task[None]] = {}

    def suspect(self, address: str, error: Unavailable) -> None:
        """Looks into it, in the background, if the queue did not answer in time."""
        look = self._looks.get(address)
        if isinstance(error.__cause__, TimeoutError) and (look is None or look.done()):
            self._looks[address] = asyncio.create_task(self._mend(address))

    async def _mend(self, address: str) -> None:
        with suppress(Unavailable), failing_as_unavailable(f"mend {address}"):
            async with self._connect() as link:
                if not await _is_silent(link, address):
                    return
            log().warning("a queue has no leader, and is made anew", broker=str(self._endpoint), queue=address)
            async with self._connect() as link, link.channel() as channel:
                await channel.queue_delete(address, timeout=_DELETE_SECONDS)
                await declare_durable(link, address)

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[Link]:
        """Anew for each use: the deletion breaks every connection on which a channel waits for the leader."""
        link = Link(self._endpoint, "mending", Troubles(str(self._endpoint)))
        try:
            yield link
        finally:
            await link.close()

    async def close(self) -> None:
        for look in self._looks.values():
            look.cancel()
        await asyncio.gather(*self._looks.values(), return_exceptions=True)


async def _is_silent(link: Link, address: str) -> bool:
    async with link.channel() as channel:
        # A message that this gets goes back when the channel closes.
        answer = asyncio.ensure_future(channel.basic_get(address))
        try:
            await asyncio.wait([answer], timeout=_SILENCE_SECONDS)
            async with link.channel():  # raises if it is the broker or the network that is silent
                await asyncio.wait([answer], timeout=_SILENCE_SECONDS)
            return not answer.done()
        finally:
            answer.cancel()
            await asyncio.gather(answer, return_exceptions=True)
