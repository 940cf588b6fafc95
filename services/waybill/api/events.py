"""Receipts as server-sent events."""

from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import ValidationError

from waybill.api.service import backend_of, perform_for
from waybill.contracts.errors import WaybillError
from waybill.operations.backend import Backend
from waybill.operations.events import EventPage, EventsRequest
from waybill.operations.requests import refusal
from waybill.operations.table import EVENTS

KEEP_ALIVE_SECONDS = 15
_ID = {"type": "string", "pattern": "^([0-9]{1,15}|now)$"}
_PARAMETERS = [
    {"name": "Last-Event-ID", "in": "header", "schema": _ID, "description": "Go on after this event"},
    {"name": "after", "in": "query", "schema": _ID, "description": "The same; the header wins. `now` skips the past"},
]
_STREAM: dict[int | str, dict[str, Any]] = {
    200: {"description": "Each event's data is a ChainedReceipt", "content": {"text/event-stream": {}}},
    204: {"description": "The run has ended, and the caller has all its events"},
}


def event_routes() -> APIRouter:
    router, extra = APIRouter(), {"x-role": EVENTS.role, "parameters": _PARAMETERS}

    @router.get("/v1/events/stream", response_class=Response, responses=_STREAM, openapi_extra=extra)
    async def stream_project(request: Request) -> Response:
        """Every receipt of the project, in the order of their commits."""
        return await _respond(request, None)

    @router.get("/v1/runs/{run_id}/events", response_class=Response, responses=_STREAM, openapi_extra=extra)
    async def stream_run(run_id: str, request: Request) -> Response:
        """A run's receipts. Once it has ended, an event named `end` gives its state, and the stream closes."""
        return await _respond(request, run_id)

    return router


async def _respond(request: Request, run_id: str | None) -> Response:
    backend = await backend_of(request, EVENTS.role)
    after = request.headers.get("last-event-id") or request.query_params.get("after") or "0"
    try:
        asked = EventsRequest.model_validate({"run_id": run_id, "after": after, "seconds": 0})
    except ValidationError as error:
        raise refusal(error) from None
    page = await perform_for(request, EVENTS, asked)  # before the answer begins, so that a refusal has its status
    if page.has_ended and not page.events:
        return Response(status_code=204)  # at which a browser stops reconnecting
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(_stream(request, backend, run_id, page), media_type="text/event-stream", headers=headers)


async def _stream(request: Request, backend: Backend, run_id: str | None, page: EventPage) -> AsyncIterator[str]:
    # Who began at `now` must have a place to resume from, even before the first event.
    yield "retry: 1000\n" + ("\n" if page.events else f"id: {page.after}\n\n")
    while True:
        yield "".join(f"id: {it.id}\ndata: {it.receipt.model_dump_json()}\n\n" for it in page.events) or ":\n\n"
        if page.has_ended:
            yield f'event: end\ndata: {{"state":"{page.state}"}}\n\n'
        if page.has_ended or backend.closing:
            return
        try:
            asked = EventsRequest(run_id=run_id, after=page.after, seconds=KEEP_ALIVE_SECONDS)
            page = await perform_for(request, EVENTS, asked)
        except WaybillError:
            return  # the caller connects again, and then learns the cause by its status
