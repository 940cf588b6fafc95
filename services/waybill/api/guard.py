"""What every request passes first: the token, and a bound on its body."""

import hmac
import re
from collections.abc import AsyncIterator
from dataclasses import replace

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from waybill.api.service import Service
from waybill.contracts.errors import Denied, Refused, Unauthenticated, WaybillError
from waybill.core.encoding import clean
from waybill.operations.callers import OPERATOR, ROLES, Caller
from waybill.operations.statuses import PROJECT_HEADER, status_of


def error_response(status: int, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": clean(message)}, status, headers)


def refusal_response(error: WaybillError) -> JSONResponse:
    status = status_of(error)
    body = {"error": clean(str(error))} | ({"rule": error.rule} if isinstance(error, Denied) else {})
    return JSONResponse(body, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


def bearer_of(request: HTTPConnection) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


async def caller_with(service: Service, token: str) -> Caller | None:
    """Whose token this is, in its own project."""
    if hmac.compare_digest(token.encode(), service.token.encode()):
        return Caller(OPERATOR, frozenset(ROLES), service.projects.main.ledger.project, None)
    return None


class Guard:
    """It stands before routing, so that no route can be added without it."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        assert service.token
        self._app = app
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["waybill.service"] = self._service
        if scope["type"] != "lifespan" and scope["path"] not in self._service.open_paths:
            try:
                scope["waybill.caller"] = await self._identify(HTTPConnection(scope))
            except WaybillError as error:
                await refusal_response(error)(scope, receive, send)
                return
        await self._app(scope, receive, send)

    async def _identify(self, request: HTTPConnection) -> Caller:
        caller = await caller_with(self._service, bearer_of(request))
        for authenticator in self._service.authenticators:
            caller = caller or await authenticator(request)
        if caller is None:
            how = "set WAYBILL_TOKEN, or send `Authorization: Bearer TOKEN`"
            raise Unauthenticated(f"the token is missing or wrong; {how}", "token")
        if project := request.headers.get(PROJECT_HEADER):
            if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,47}", project):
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
