"""What routes and mounted apps work with: the service, and each request's caller and backend."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from starlette.requests import HTTPConnection
from starlette.routing import BaseRoute

from waybill.api.rates import Rates
from waybill.contracts.errors import Unavailable
from waybill.core.graph import Graph
from waybill.operations.access import Caller, Projects, Role, perform
from waybill.operations.backend import Backend
from waybill.operations.table import In, Operation, Out

START_PATIENCE_SECONDS = 5.0
STARTING = "the orchestrator is waiting for its database"

Authenticator = Callable[[HTTPConnection], Awaitable[Caller | None]]


@dataclass
class Service:
    projects: Projects
    token: str = field(repr=False)  # the operator's
    started: asyncio.Event
    open_paths: set[str] = field(default_factory=lambda: {"/healthz", "/readyz"})  # answered with no token
    # Tried in order for a request whose `Authorization` header names nobody; None passes it on.
    authenticators: list[Authenticator] = field(default_factory=list)
    routes: list[BaseRoute] = field(default_factory=list)  # that only this service has
    a2a_plans: dict[str, Graph] = field(default_factory=dict)  # by the name in their address
    rates: Rates = field(default_factory=Rates)

    async def until_started(self) -> None:
        if not self.started.is_set():
            try:
                await asyncio.wait_for(self.started.wait(), START_PATIENCE_SECONDS)
            except TimeoutError:
                raise Unavailable(STARTING) from None


def service_of(request: HTTPConnection) -> Service:
    service: Service = request.scope["waybill.service"]
    return service


def caller_of(request: HTTPConnection) -> Caller:
    """Set by the guard, in mounted apps too. A route at one of the `open_paths` has none."""
    caller: Caller = request.scope["waybill.caller"]
    return caller


async def backend_of(request: HTTPConnection, role: Role) -> Backend:
    """Of the caller's project. Raises Denied. The route states the same role: `openapi_extra={"x-role": role}`."""
    service = service_of(request)
    await service.until_started()
    # The route's pattern, since the path itself is the caller's own text.
    path = getattr(request.scope.get("route"), "path", request.scope.get("root_path") or "the request")
    return await service.projects.check(caller_of(request), str(path), role)


async def confirm(request: HTTPConnection) -> None:
    """Raises Unauthenticated if the request's token has been revoked, or has expired, since it began."""
    await request.scope["waybill.confirm"]()


async def perform_for(request: HTTPConnection, operation: Operation[In, Out], given: In) -> Out:
    service = service_of(request)
    await service.until_started()
    return await perform(service.projects, caller_of(request), operation, given)
