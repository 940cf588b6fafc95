"""What every request passes first: the token, and a bound on its body."""

import hmac
import re
from collections.abc import AsyncIterator, Awaitable
from dataclasses import replace
from functools import partial

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from waybill.api.service import Service
from waybill.api.streams import while_admitted
from waybill.contracts.errors import Denied, Refused, Unauthenticated, WaybillError
from waybill.contracts.fields import QUEUE_NAME_PATTERN
from waybill.core.encoding import clean
from waybill.operations import tokens
from waybill.operations.callers import OPERATOR, ROLES, Caller
from waybill.operations.statuses import PROJECT_HEADER, status_of

RULES = {401: "token", 403: "role", 404: "exists", 409: "state", 413: "size", 429: "rate", 500: "fault", 503: "outage"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


def error_response(status: int, message: str, headers: dict[str, str] | None = None, rule: str = "") -> JSONResponse:
    return JSONResponse({"error": clean(message), "rule": rule or RULES.get(status, "request")}, status, headers)


def refusal_response(error: WaybillError) -> JSONResponse:
    status = status_of(error)
    return error_response(status, str(error), _HEADERS.get(status), error.rule if isinstance(error, Denied) else "")


def bearer_of(request: HTTPConnection) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def caller_with(service: Service, token: str) -> Caller | None:
    """Whose token this is, in its own project. Raises Unauthenticated for one that is revoked or has expired."""
    if hmac.compare_digest(token.encode(), service.token.encode()):
        return Caller(OPERATOR, frozenset(ROLES), service.projects.main.ledger.project, None)
    if not token.startswith(tokens.PREFIX):
        return None
    await service.until_started()
    return await service.projects.caller_with(token)


class Guard:
    """It stands before routing, so that no route can be added without it."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        assert service.token
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["waybill.service"] = self._service
        if scope["type"] == "lifespan" or scope["path"] in self._service.open_paths:
            await self._app(scope, receive, send)
            return
        # A copy, since routing changes the scope.
        confirm = scope["waybill.confirm"] = partial(self._identify, HTTPConnection(dict(scope)))
        try:
            caller = scope["waybill.caller"] = await self._within_rate(confirm())
            if caller.home_project not in (None, caller.project):  # here, so that no route can forget it
                await self._service.projects.check(caller, "any request", "read")
        except WaybillError as error:
            await refusal_response(error)(scope, receive, send)
            return
        await while_admitted(partial(self._app, scope, receive), send, confirm)

    async def _within_rate(self, identifying: Awaitable[Caller]) -> Caller:
        """All who have no good token share one limit, which never holds up those who have."""
        try:
            caller = await identifying
        except Unauthenticated:
            self._service.rates.charge(None)
            raise
        self._service.rates.charge((caller.home_project, caller.actor))
        return caller

    async def _identify(self, request: HTTPConnection) -> Caller:
        caller = await caller_with(self._service, bearer_of(request))
        for authenticator in self._service.authenticators:
            caller = caller or await authenticator(request)
        if caller is None:
            how = "set WAYBILL_TOKEN, or send `Authorization: Bearer TOKEN`"
            raise Unauthenticated(f"the token is missing or wrong; {how}", "token")
        if project := request.headers.get(PROJECT_HEADER):
            if not re.fullmatch(QUEUE_NAME_PATTERN, project):
                raise Refused(f"{PROJECT_HEADER} takes up to 48 letters, digits, _ and -")
            caller = replace(caller, project=project)
        return caller


async def bounded_body(request: Request, max_bytes: int) -> AsyncIterator[bytes]:
    size = 0
    if int(request.headers.get("content-length", 0)) <= max_bytes:
        async for chunk in request.stream():
            if (size := size + len(chunk)) > max_bytes:
                break
            yield chunk
        else:
            return
    raise HTTPException(413, f"the request's body is larger than the limit of {max_bytes} bytes")
