"""Serves the API on the caller's event loop, and leaves signals to the caller."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from waybill.api.app import make_app
from waybill.api.listening import Server, bind
from waybill.api.service import Service
from waybill.settings import Settings, http_url


def listen(settings: Settings) -> socket.socket:
    return bind(settings.listen, "WAYBILL_LISTEN")


@asynccontextmanager
async def serving(service: Service, listener: socket.socket) -> AsyncIterator[str]:
    """Yields its URL. On leaving, long polls are answered and other requests are finished."""
    app = make_app(service)
    server, url = Server(app), http_url(*listener.getsockname()[:2])
    async with app.router.lifespan_context(app):
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield url
        finally:
            service.projects.end_waits()
            server.stop()
            await task
            await service.projects.close()
