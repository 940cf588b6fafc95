"""A loopback TCP proxy that breaks the network between a client and its server."""

import asyncio
import socket
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, Self
from urllib.parse import urlsplit

from tests.servers.ports import LOOPBACK, claim_port


class Proxy:
    """Forwards from `.url` to `url` at once, in its own thread, until `close` or the end of `with`."""

    def __init__(self, url: str) -> None:
        target = urlsplit(url)
        self._target = (target.hostname, target.port)
        self._claim = claim_port()
        self.port: int = self._claim.getsockname()[1]
        login, at, _ = target.netloc.rpartition("@")
        self.url = target._replace(netloc=f"{login}{at}{LOOPBACK}:{self.port}").geturl()
        self._listener: socket.socket | None = None
        self._links: dict[asyncio.Task[None], socket.socket] = {}
        self._flowing = asyncio.Event()
        self._loop = asyncio.SelectorEventLoop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="proxy", daemon=True)
        self._thread.start()
        self.stall(False)
        self.refuse(False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def cut(self) -> None:
        """Drop every open connection, with whatever a stall holds back. New ones are served."""
        self._call(self._cut())

    def refuse(self, on: bool) -> None:
        """Refuse new connections. Open ones go on."""
        self._call(self._refuse(on))

    def stall(self, on: bool) -> None:
        """Let nothing through, not even a close, and tell nobody. As with TCP, what was held arrives afterwards."""
        self._call(self._stall(on))

    def close(self) -> None:
        if self._loop.is_closed():
            return
        self.refuse(True)
        self.cut()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._claim.close()

    def _call(self, coroutine: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _cut(self) -> None:
        links = list(self._links)
        for link in links:
            link.cancel()
        await asyncio.gather(*links, return_exceptions=True)

    async def _refuse(self, on: bool) -> None:
        if on and self._listener:
            self._loop.remove_reader(self._listener)
            self._listener.close()
            self._listener = None
        elif not on and not self._listener:
            self._listener = socket.create_server((LOOPBACK, self.port))
            self._listener.setblocking(False)
            self._loop.add_reader(self._listener, self._accept, self._listener)

    async def _stall(self, on: bool) -> None:
        if on:
            self._flowing.clear()
        else:
            self._flowing.set()

    def _accept(self, listener: socket.socket) -> None:
        with suppress(BlockingIOError, ConnectionError):
            client, _ = listener.accept()
            link = self._loop.create_task(self._link(client))
            self._links[link] = client
            # A callback, because a task that is cancelled before its first step runs no `finally`.
            link.add_done_callback(lambda ended: self._links.pop(ended).close())

    async def _link(self, client: socket.socket) -> None:
        with socket.socket() as server, suppress(OSError, ExceptionGroup):
            for end in (client, server):
                end.setblocking(False)
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await self._flowing.wait()
            await self._loop.sock_connect(server, self._target)
            async with asyncio.TaskGroup() as directions:
                directions.create_task(self._forward(client, server))
                directions.create_task(self._forward(server, client))

    async def _forward(self, source: socket.socket, sink: socket.socket) -> None:
        while True:
            try:
                data = await self._loop.sock_recv(source, 65536)
            except OSError:
                await self._flowing.wait()
                raise
            await self._flowing.wait()
            if not data:
                sink.shutdown(socket.SHUT_WR)
                return
            await self._loop.sock_sendall(sink, data)
