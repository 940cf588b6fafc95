"""One connection to RabbitMQ, opened on first use and kept open from then on.

Its channels are those of aiormq, the layer under aio-pika, which saves a task and a copy for each message.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import cast

import aio_pika
from aiormq import Channel, InvalidFrameError, ProbableAuthenticationError
from aiormq.abc import AbstractConnection

from waybill.broker.endpoint import Endpoint
from waybill.broker.faults import Troubles, explain, failing_as_unavailable, reconnecting
from waybill.contracts.errors import Unavailable

PATIENCE_SECONDS = 3.0
_CONNECT_SECONDS = 5.0
_CLOSE_SECONDS = 1.0


class Link:
    def __init__(self, endpoint: Endpoint, purpose: str, troubles: Troubles) -> None:
        self._endpoint = endpoint
        self._purpose = purpose
        self._troubles = troubles
        self._keeper: asyncio.Task[None] | None = None
        self._connection: AbstractConnection | None = None
        self._outage = ""
        self._tried = asyncio.Event()  # clear only during a first try, which callers wait for
        self._numbers = count()

    @property
    def connected(self) -> bool:
        return self._connection is not None and self._connection.is_opened

    async def open_channel(self, *, confirms: bool = False) -> Channel:
        """Raises Unavailable at once during an outage."""
        if self._keeper is None and not self._tried.is_set():
            self._keeper = asyncio.create_task(self._keep())
        await self._tried.wait()
        if self._connection is None or not self._connection.is_opened:
            raise Unavailable(self._outage or f"the connection to the broker at {self._endpoint} has closed")
        number = self._next_number(self._connection)
        return cast(Channel, await self._connection.channel(number, publisher_confirms=confirms))

    def _next_number(self, connection: AbstractConnection) -> int:
        # aiormq would reuse the number of a channel that the broker has just closed, before the broker has freed it.
        most = connection.connection_tune.channel_max or 65535
        for _ in range(most):
            if (number := next(self._numbers) % most + 1) not in connection.channels:
                return number
        raise Unavailable(f"all {most} channels to the broker are in use; raise its channel_max")

    @asynccontextmanager
    async def channel(self, patience_seconds: float = PATIENCE_SECONDS) -> AsyncIterator[Channel]:
        async with asyncio.timeout(patience_seconds):
            channel = await self.open_channel()
        try:
            yield channel
        finally:
            await _close(channel)

    async def _keep(self) -> None:
        while True:
            client: aio_pika.abc.AbstractConnection = await reconnecting()(self._connect)
            assert client.transport is not None
            self._connection, self._outage = client.transport.connection, ""
            self._tried.set()
            self._troubles.clear(self._purpose)
            try:
                with failing_as_unavailable("stay connected"):
                    await self._connection.closing
            except Unavailable as error:
                self._troubles.report(self._purpose, "the broker is unreachable", error)
            finally:
                self._connection = None
                self._tried.clear()
                await _close(client)

    async def _connect(self) -> aio_pika.abc.AbstractConnection:
        client = aio_pika.Connection(self._endpoint.connection_url(f"waybill {self._purpose}"))
        try:
            with failing_as_unavailable("connect"):
                # A slow resolver is waited for. uvloop cannot call off a connect's look-up, so they would pile up.
                began = time.monotonic()
                await asyncio.get_running_loop().getaddrinfo(self._endpoint.url.raw_host, None)
                await client.connect(timeout=_CONNECT_SECONDS + 2 * (time.monotonic() - began))
            return client
        except Unavailable as error:
            kind, cause = self._diagnose(error.__cause__ or error)
            self._outage = f"{kind} ({self._endpoint}): {cause}"
            self._troubles.report(self._purpose, kind, cause)
            self._tried.set()
            await _close(client)  # or its finalizer does, in whichever thread collects it
            raise
        except asyncio.CancelledError:
            await _close(client)
            raise

    def _diagnose(self, error: BaseException) -> tuple[str, str]:
        login, vhost = self._endpoint.login, self._endpoint.vhost
        if isinstance(error, ProbableAuthenticationError):
            return "the broker refused the login", f"check the password of {login!r}, and that this login exists"
        # aiormq drops the broker's words when it answers Connection.Open with a close.
        if isinstance(error, InvalidFrameError) and "Connection.OpenOk" in str(error):
            return (
                "the broker refused the vhost",
                f"check that {vhost!r} exists and that {login!r} has permissions there",
            )
        return "the broker is unreachable", explain(error)

    async def close(self) -> None:
        if self._keeper is not None:
            self._keeper.cancel()
            await asyncio.wait([self._keeper])
        self._outage = "this client of the broker is closed"
        self._tried.set()


async def _close(resource: Channel | aio_pika.abc.AbstractConnection) -> None:
    with suppress(Unavailable), failing_as_unavailable("close"):
        async with asyncio.timeout(_CLOSE_SECONDS):
            await resource.close()
