"""What every request passes first: the token, and a bound on its body."""

import hmac
from collections.abc import AsyncIterator

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from waybill.core.encoding import clean

OPEN_PATHS = ("/healthz", "/readyz")


def error_response(status: int, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": clean(message)}, status, headers)


class TokenGuard:
    """It stands before routing, so that no route can be added without it."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        assert token
        self._app = app
        self._token = token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] in OPEN_PATHS or self._admits(scope):
            await self._app(scope, receive, send)
            return
        message = "the token is missing or wrong; set WAYBILL_TOKEN, or send `Authorization: Bearer TOKEN`"
        await error_response(401, message, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    def _admits(self, scope: Scope) -> bool:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        return hmac.compare_digest(token.strip().encode(), self._token) and scheme.lower() == "bearer"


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
