"""The link that `waybill up` prints. It holds no token, but a code that works once.

The browser gives the code for a session key, which it sends as a bearer token, and which dies with this process.
"""

import hmac
import secrets
import time
from dataclasses import dataclass, field

from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from waybill.api.guard import bearer_of, caller_with
from waybill.api.service import Service
from waybill.contracts.errors import Unauthenticated
from waybill.operations.callers import Caller

PATH = "/sign-in"
SHORT_LIFETIME_SECONDS = 600.0


@dataclass
class SignInLink:
    service: Service
    lifetime_seconds: float = float("inf")
    _code: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)
    _session: str | None = field(default=None, repr=False)
    _made_at: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        self.service.open_paths.add(PATH)
        self.service.authenticators.append(self._caller)
        self.service.routes.append(Route(PATH, self._exchange, methods=["POST"], include_in_schema=False))

    def at(self, url: str) -> str:
        """A browser sends a fragment to no server, and puts none in a Referer."""
        return f"{url}/#/sign-in/{self._code}"

    async def _exchange(self, request: Request) -> Response:
        is_fresh = self._session is None and time.time() - self._made_at < self.lifetime_seconds
        if not (_is(bearer_of(request), self._code) and is_fresh):
            raise Unauthenticated("this link has been used, or has expired; sign in with the token", "token")
        self._session = secrets.token_urlsafe(32)
        return JSONResponse({"session": self._session}, headers={"Cache-Control": "no-store"})

    async def _caller(self, request: HTTPConnection) -> Caller | None:
        if self._session and _is(bearer_of(request), self._session):
            return await caller_with(self.service, self.service.token)
        return None


def _is(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
