"""`/metrics` for Prometheus, and the backlog as JSON for an autoscaler."""

import asyncio
import hmac

from fastapi import APIRouter, Request, Response
from starlette.requests import HTTPConnection

from waybill.api.guard import bearer_of
from waybill.api.service import STARTING, Service, backend_of, caller_of, service_of
from waybill.operations import measuring
from waybill.operations.callers import Caller
from waybill.operations.statuses import PROJECT_HEADER

METRICS, BACKLOG = "/metrics", "/v1/backlog"


async def not_ready(service: Service) -> str | None:
    """The reason is shown with no token, so it names no server, project or agent."""
    backend = service.projects.main
    if backend.closing:
        return "it is stopping"
    return await backend.orchestrator.not_ready_to_write() if service.started.is_set() else STARTING


async def scraper(request: HTTPConnection) -> Caller | None:
    """WAYBILL_METRICS_TOKEN opens these two routes, for every project, and nothing else."""
    settings = service_of(request).projects.main.settings
    is_ours = settings.metrics_token and request.scope["path"] in (METRICS, BACKLOG)
    if is_ours and hmac.compare_digest(bearer_of(request).encode(), settings.metrics_token.encode()):
        return Caller("metrics", frozenset({"read"}), settings.project, None)
    return None


def metrics_routes() -> APIRouter:
    router, role = APIRouter(), {"x-role": "read"}

    @router.get(BACKLOG, openapi_extra=role)
    async def backlog(request: Request) -> measuring.Backlog:
        """How many steps each agent's workers could be running now."""
        return await measuring.backlog(await backend_of(request, "read"))

    @router.get(METRICS, response_class=Response, responses={200: {"content": {"text/plain": {}}}}, openapi_extra=role)
    async def metrics(request: Request) -> Response:
        """In Prometheus's text format. A project's token sees that project alone."""
        from waybill.telemetry.exposition import CONTENT_TYPE, exposition

        service, backend = service_of(request), await backend_of(request, "read")
        is_ready = await not_ready(service) is None
        sees_all = caller_of(request).home_project is None and not request.headers.get(PROJECT_HEADER)
        backends = service.projects.served() if sees_all else [backend]
        found = await asyncio.gather(*(measuring.figures(each, is_ready=is_ready) for each in backends))
        projects = {each.ledger.project: figures for each, figures in zip(backends, found, strict=True)}
        return Response(exposition(projects, with_process=sees_all), media_type=CONTENT_TYPE)

    return router
