"""Serves the API on the caller's event loop, and leaves signals to the caller."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from waybill.api.app import make_app
from waybill.api.service import Service
from waybill.contracts.errors import Refused
from waybill.settings import Settings, http_url

FINISH_SECONDS = 5
KEEP_ALIVE_SECONDS = 75  # longer than clients keep a connection, so that they never write to one that is closing


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


def listen(settings: Settings) -> socket.socket:
    host, port = settings.address
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Refused(f"cannot listen on {settings.listen}: {error.strerror}; set WAYBILL_LISTEN") from None


@asynccontextmanager
async def serving(service: Service, listener: socket.socket) -> AsyncIterator[str]:
    """Yields its URL. On leaving, long polls are answered and other requests are finished."""
    app = make_app(service)
    config = uvicorn.Config(
        app,
        http="httptools",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=FINISH_SECONDS,
    )
    server, url = _Server(config), http_url(*listener.getsockname()[:2])
    async with app.router.lifespan_context(app):
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield url
        finally:
            service.projects.end_waits()
            server.should_exit = True
            await task
            await service.projects.close()
