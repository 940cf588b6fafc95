"""One route for each operation, and health."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from waybill.api.artifacts import artifact_routes
from waybill.api.description import describe
from waybill.api.guard import TokenGuard, bounded_body, error_response
from waybill.contracts.errors import Unavailable, WaybillError
from waybill.contracts.limits import MAX_REQUEST_BYTES
from waybill.operations.backend import Backend
from waybill.operations.requests import refusal
from waybill.operations.statuses import status_of
from waybill.operations.table import OPERATIONS, Operation

START_PATIENCE_SECONDS = 5.0
_STARTING = "the orchestrator is waiting for its database"


def make_app(backend: Backend, token: str, started: asyncio.Event) -> FastAPI:
    """Until `started`, it is healthy but not ready."""
    app = FastAPI(title="Waybill", version=version("waybill-agents"), docs_url=None, redoc_url=None)
    app.add_middleware(TokenGuard, token=token)
    for operation in OPERATIONS:
        # Plain routes: pydantic reads and writes the bytes itself, at a fraction of the cost of FastAPI's own.
        app.add_route(operation.path, _endpoint(backend, operation, started), ["POST"])
    app.include_router(artifact_routes(backend))

    @app.get("/healthz", openapi_extra={"security": []})
    async def healthz() -> dict[str, str]:
        """The process lives."""
        return {"status": "ok"}

    @app.get("/readyz", openapi_extra={"security": []})
    async def readyz() -> JSONResponse:
        """200 if it can do its work now, else 503 with the reason."""
        why = backend.orchestrator.not_ready() if started.is_set() else _STARTING
        why = "it is stopping" if backend.closing else why
        return error_response(503, why) if why else JSONResponse({"status": "ready"})

    for kind in (WaybillError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _on_error)
    generate = app.openapi
    app.openapi = cache(lambda: describe(generate()))  # type: ignore[method-assign]
    return app


def _endpoint(
    backend: Backend, operation: Operation[Any, Any], started: asyncio.Event
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        body = b"".join([chunk async for chunk in bounded_body(request, MAX_REQUEST_BYTES)])
        try:
            given = operation.input.model_validate_json(body or b"{}")
        except ValidationError as error:
            raise refusal(error) from None
        if not started.is_set():
            try:
                await asyncio.wait_for(started.wait(), START_PATIENCE_SECONDS)
            except TimeoutError:
                raise Unavailable(_STARTING) from None
        result = await operation.handler(backend, given)
        return Response(result.__pydantic_serializer__.to_json(result), media_type="application/json")

    return endpoint


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, WaybillError):
        return error_response(status_of(error), str(error))
    if isinstance(error, HTTPException):
        hint = "; /openapi.json lists the routes" if error.status_code in (404, 405) else ""
        return error_response(error.status_code, error.detail + hint, dict(error.headers or {}))
    if isinstance(error, ClientDisconnect):
        return error_response(400, "the request was cut short")
    return error_response(500, "the orchestrator met a fault of its own; its log has the cause")
