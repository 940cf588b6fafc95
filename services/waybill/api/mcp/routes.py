"""MCP's streamable HTTP, at /mcp. A token stands for a session. The SDK is imported on first use."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, Request
from starlette.types import Receive, Scope, Send

from waybill.api.service import backend_of, caller_of
from waybill.contracts.errors import Denied
from waybill.contracts.limits import MAX_REQUEST_BYTES, SESSION_IDLE_SECONDS
from waybill.extras import require_extra
from waybill.operations import table
from waybill.operations.local import LocalClient
from waybill.operations.requests import Nothing
from waybill.operations.work import check_interactive

if TYPE_CHECKING:
    from mcp.server.lowlevel import Server

    from waybill.api.mcp.member import Member


class _Endpoint:
    def __init__(self) -> None:
        self._members: dict[tuple[Any, str], Member] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        server = await self._server(Request(scope))
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
        from mcp.server.transport_security import TransportSecuritySettings

        manager = StreamableHTTPSessionManager(
            server,
            stateless=True,
            json_response=True,
            security_settings=TransportSecuritySettings(validate_host=False),  # any host's name, and no browser
            max_request_body_size=MAX_REQUEST_BYTES,
        )
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    async def _server(self, request: Request) -> "Server[Any]":
        backend, caller = await backend_of(request, "read"), caller_of(request)
        require_extra("mcp", "/mcp")
        from waybill.api.mcp.member import Member
        from waybill.api.mcp.sessions import session_server
        from waybill.operations.workplace import Workplace

        client = LocalClient(backend)
        client.caller = caller
        place, member = Workplace(client, backend.settings), None
        if agent := request.query_params.get("agent"):
            caller.require("submit", "working as an agent")
            if caller.name != agent and not caller.has("admin"):
                raise Denied(f"only a token named {agent!r}, or an admin's, may work as that agent", "agent")
            check_interactive(agent, (await client.call(table.TEAM_SHOW, Nothing())).agents)
            member = self._members.setdefault((caller, agent), Member(place, agent, SESSION_IDLE_SECONDS))
        return session_server(place, member, answers=request.query_params.get("answers") == "true")

    @asynccontextmanager
    async def lifespan(self, app: object) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await asyncio.gather(*(member.close() for member in self._members.values()))


def mcp_routes() -> APIRouter:
    endpoint = _Endpoint()
    router = APIRouter(lifespan=endpoint.lifespan)
    router.add_route("/mcp", endpoint, ["POST"])  # type: ignore[arg-type]
    return router
