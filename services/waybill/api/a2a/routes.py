"""For each served plan, a card and a JSON-RPC endpoint."""

import logging

from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes.jsonrpc_dispatcher import JsonRpcDispatcher
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from waybill.api.a2a.handler import PlanHandler
from waybill.api.a2a.served import ServedPlan
from waybill.api.guard import bounded_body
from waybill.api.service import backend_of, service_of
from waybill.contracts.errors import NotFound, nearest
from waybill.contracts.limits import MAX_REQUEST_BYTES
from waybill.core.graph import Graph


def a2a_routes(graphs: dict[str, Graph]) -> APIRouter:
    router = APIRouter(tags=["A2A"])
    logging.getLogger("a2a").setLevel(logging.CRITICAL)  # it logs each bad request, with its content

    async def find(request: Request, name: str) -> tuple[ServedPlan, str]:
        backend = await backend_of(request, "read")
        own = graphs if backend is service_of(request).projects.main else {}
        if name not in own:
            raise NotFound(f"no plan is served as {name!r} in this project{nearest(name, own)}")
        scheme = "https" if request.headers.get("x-forwarded-proto") == "https" else request.url.scheme
        return ServedPlan(name, own[name]), f"{scheme}://{request.url.netloc}/a2a/{name}"

    @router.get(f"/a2a/{{name}}{AGENT_CARD_WELL_KNOWN_PATH}", openapi_extra={"x-role": "read"})
    async def agent_card(request: Request, name: str) -> JSONResponse:
        """The card of a plan that is served as an A2A agent."""
        plan, url = await find(request, name)
        return JSONResponse(agent_card_to_dict(plan.card(url)))

    @router.post("/a2a/{name}", openapi_extra={"x-role": "read"})
    async def agent_call(request: Request, name: str) -> Response:
        """A2A 1.0 and 0.3, as JSON-RPC. Each method needs the role of its operation."""
        plan, url = await find(request, name)
        request._body = b"".join([chunk async for chunk in bounded_body(request, MAX_REQUEST_BYTES)])
        handler = PlanHandler(plan, request, url)
        response = await JsonRpcDispatcher(handler, enable_v0_3_compat=True).handle_requests(request)
        if handler.for_http:
            raise handler.for_http
        return response

    return router
