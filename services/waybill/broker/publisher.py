"""Publishing, on a connection of its own: a memory or disk alarm blocks every connection that publishes."""

import asyncio
from contextlib import suppress
from itertools import count

from aiormq import Channel, spec

from waybill.broker.addresses import is_transient
from waybill.broker.faults import Troubles, failing_as_unavailable
from waybill.broker.link import PATIENCE_SECONDS, Link
from waybill.contracts.errors import Unavailable
from waybill.contracts.topology import HEARTBEATS

_DEFAULT_EXCHANGE = ""
_SLOWEST_BYTES_PER_SECOND = 4 * 1024**2
_LONGEST_STALL_SECONDS = 30.0
_PROBE_SECONDS = 0.5
_UNCONFIRMED = (
    "the broker answers but did not confirm in time; if the queue has no leader, the orchestrator replaces it"
)
_STALLED = "the broker is not taking messages; it may have a memory or disk alarm"


class Publisher:
    def __init__(self, link: Link, login: str, troubles: Troubles) -> None:
        self._link = link
        self._login = login
        self._troubles = troubles
        # One for each exchange, since a refused publish closes its channel and fails all else that is on it.
        self._channels: dict[str, asyncio.Task[Channel | Unavailable]] = {}
        self._message_ids = count()
        self._stall: asyncio.Task[None] | None = None

    async def publish(self, address: str, body: bytes) -> None:
        if self._stall is not None and not self._stall.done():
            raise Unavailable(f"cannot publish to {address}: {_STALLED}")
        durable = not is_transient(address)
        exchange = address if durable or address == HEARTBEATS else _DEFAULT_EXCHANGE
        try:
            with failing_as_unavailable(f"publish to {address}"):
                async with asyncio.timeout(PATIENCE_SECONDS + len(body) / _SLOWEST_BYTES_PER_SECOND):
                    channel = await self._channel(exchange)
                    await channel.basic_publish(
                        body,
                        exchange=exchange,
                        routing_key=address,
                        mandatory=durable,
                        properties=spec.Basic.Properties(
                            delivery_mode=2 if durable else 1,
                            message_id=str(next(self._message_ids)),  # matches a return to its publish
                            user_id=self._login,
                        ),
                        wait=exchange == _DEFAULT_EXCHANGE,  # with no confirm, the socket is what pushes back
                    )
        except Unavailable as error:
            if isinstance(error.__cause__, TimeoutError):
                if self._stall is None or self._stall.done():
                    self._stall = asyncio.create_task(self._wait_out_stall(exchange))
            elif self._link.connected:
                self._report(exchange, error)
            raise
        self._troubles.clear(f"publish {exchange}")
        if exchange != _DEFAULT_EXCHANGE:
            self._troubles.clear("stall")

    async def _channel(self, exchange: str) -> Channel:
        opening = self._channels.get(exchange)
        if opening is not None and opening.done():
            channel = opening.result()
            if not isinstance(channel, Unavailable) and not channel.is_closed:
                return channel
            opening = None
        if opening is None:
            opening = self._channels[exchange] = asyncio.create_task(self._open(exchange))
        channel = await asyncio.shield(opening)
        if isinstance(channel, Unavailable):
            raise Unavailable(*channel.args)
        return channel

    async def _open(self, exchange: str) -> Channel | Unavailable:
        """The failure is returned, as all who waited for it may have given up."""
        try:
            with failing_as_unavailable(f"publish to {exchange or 'a worker'}"):
                async with asyncio.timeout(_LONGEST_STALL_SECONDS):
                    channel = await self._link.open_channel(confirms=exchange != _DEFAULT_EXCHANGE)
                    if exchange != _DEFAULT_EXCHANGE:
                        # Only a look. A publish that races with its channel's close can cost the whole connection.
                        await channel.exchange_declare(exchange, passive=True)
                    return channel
        except Unavailable as error:
            return error

    async def _wait_out_stall(self, exchange: str) -> None:
        """Ends when the broker reads from this connection again, or the connection is lost."""
        if await self._answers(_PROBE_SECONDS):
            self._report(exchange, _UNCONFIRMED)
        elif self._link.connected:
            self._troubles.report("stall", "publishing is blocked", _STALLED)
            await self._answers(_LONGEST_STALL_SECONDS)

    async def _answers(self, seconds: float) -> bool:
        with suppress(Unavailable), failing_as_unavailable("reach the broker"):
            async with self._link.channel(seconds):
                return True
        return False

    def _report(self, exchange: str, cause: object) -> None:
        self._troubles.report(f"publish {exchange}", f"cannot publish to {exchange or 'workers'}", cause)

    async def close(self) -> None:
        await self._link.close()
        await asyncio.gather(*self._channels.values(), *filter(None, [self._stall]))
