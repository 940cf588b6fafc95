"""All that a worker serves over HTTP: its health, to anyone, and its metrics, to one token."""

import asyncio
import hmac
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from waybill.api.listening import Server, bind
from waybill.logs import log
from waybill.operations.working import Health
from waybill.settings import Settings, http_url
from waybill.telemetry.exposition import CONTENT_TYPE, exposition

_NO_TOKEN = "send `Authorization: Bearer TOKEN`, with the WAYBILL_WORKER_METRICS_TOKEN that this worker was given"


def _app(settings: Settings, health: Health) -> Starlette:
    async def healthz(request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def readyz(request: Request) -> Response:
        why = health.not_ready()
        return JSONResponse({"error": why, "rule": "outage"}, 503) if why else JSONResponse({"status": "ready"})

    async def metrics(request: Request) -> Response:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        token = settings.worker_metrics_token
        if not (token and scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode())):
            return JSONResponse({"error": _NO_TOKEN, "rule": "token"}, 401, {"WWW-Authenticate": "Bearer"})
        return Response(exposition({settings.project: health.figures()}, with_process=True), media_type=CONTENT_TYPE)

    return Starlette(routes=[Route(f"/{each.__name__}", each) for each in (healthz, readyz, metrics)])


@asynccontextmanager
async def serving_health(settings: Settings, health: Health) -> AsyncIterator[None]:
    with bind(settings.worker_listen, "WAYBILL_WORKER_LISTEN") as listener:
        server = Server(_app(settings, health))
        log().info("serving health and metrics", url=http_url(*listener.getsockname()[:2]))
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.stop()
            await task
