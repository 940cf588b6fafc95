"""One route for each operation, and health."""

import time
from collections.abc import Awaitable, Callable
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from waybill.api.artifacts import artifact_routes, attempt_caller
from waybill.api.console import add_console
from waybill.api.description import describe
from waybill.api.events import event_routes
from waybill.api.guard import Guard, bounded_body, error_response, refusal_response
from waybill.api.mcp.routes import mcp_routes
from waybill.api.metrics import metrics_routes, not_ready, scraper
from waybill.api.service import Service, caller_of, confirm, perform_for, service_of
from waybill.contracts.errors import WaybillError
from waybill.contracts.limits import MAX_REQUEST_BYTES
from waybill.operations.requests import refusal
from waybill.operations.table import OPERATIONS, Operation

SLOW_BODY_SECONDS = 0.05  # past this the token is checked again, or a body held back could outlive a revocation


def _extend(app: FastAPI, service: Service) -> None:
    """Further routes and mounts, all behind the guard. A router's `lifespan` lasts as long as the server."""
    app.include_router(event_routes())
    app.include_router(artifact_routes())
    add_console(app, service)
    app.router.routes += service.routes
    service.authenticators.insert(0, attempt_caller)
    app.include_router(metrics_routes())
    service.authenticators.append(scraper)
    app.include_router(mcp_routes())
    if service.a2a_plans:
        from waybill.api.a2a.routes import a2a_routes

        app.include_router(a2a_routes(service.a2a_plans))


def make_app(service: Service) -> FastAPI:
    """Until the service has started, it is healthy but not ready."""
    app = FastAPI(title="Waybill", version=version("waybill-agents"), docs_url=None, redoc_url=None)
    app.add_middleware(Guard, service=service)
    for operation in OPERATIONS:
        # Plain routes: pydantic reads and writes the bytes itself, at a fraction of the cost of FastAPI's own.
        app.add_route(operation.path, _endpoint(operation), ["POST"])
    _extend(app, service)

    @app.get("/healthz", openapi_extra={"security": []})
    async def healthz() -> dict[str, str]:
        """The process lives."""
        return {"status": "ok"}

    @app.get("/readyz", openapi_extra={"security": []})
    async def readyz() -> JSONResponse:
        """200 if it can do its work now, else 503 with the reason."""
        why = await not_ready(service)
        return error_response(503, why) if why else JSONResponse({"status": "ready"})

    for kind in (WaybillError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _on_error)
    generate = app.openapi
    app.openapi = cache(lambda: describe(generate()))  # type: ignore[method-assign]
    return app


def _endpoint(operation: Operation[Any, Any]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        service = service_of(request)
        await service.until_started()
        # Before a body is read.
        await service.projects.check(caller_of(request), operation.name, operation.role, operation.also)
        began = time.monotonic()
        body = b"".join([chunk async for chunk in bounded_body(request, MAX_REQUEST_BYTES)])
        try:
            given = operation.input.model_validate_json(body or b"{}")
        except ValidationError as error:
            raise refusal(error) from None
        if time.monotonic() - began > SLOW_BODY_SECONDS:
            await confirm(request)
        result = await perform_for(request, operation, given)
        if operation.role == "read" and hasattr(given, "seconds"):  # a long poll
            await confirm(request)
        return Response(result.__pydantic_serializer__.to_json(result), media_type="application/json")

    return endpoint


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, WaybillError):
        return refusal_response(error)
    if isinstance(error, HTTPException):
        hint = "; /openapi.json lists the routes" if error.status_code in (404, 405) else ""
        return error_response(error.status_code, error.detail + hint, dict(error.headers or {}))
    if isinstance(error, ClientDisconnect):
        return error_response(400, "the request was cut short")
    return error_response(500, "the orchestrator met a fault of its own; its log has the cause")
