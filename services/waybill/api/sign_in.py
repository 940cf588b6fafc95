"""Links that sign in to the console. Each holds a code that works once.

The browser gives the code for a session key, which it sends as a bearer token. For the link that `waybill up` prints,
that dies with this process. For one from `waybill console`, both are tokens in the ledger.
"""

import hmac
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field

from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from waybill.api.guard import bearer_of, caller_with
from waybill.api.service import Service
from waybill.contracts.errors import Unauthenticated
from waybill.operations import tokens
from waybill.operations.callers import Caller

PATH = "/sign-in"
SHORT_LIFETIME_SECONDS = tokens.LINK_SECONDS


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
        return tokens.sign_in_link(url, self._code)

    async def _exchange(self, request: Request) -> Response:
        is_fresh = self._session is None and time.time() - self._made_at < self.lifetime_seconds
        if _is(bearer_of(request), self._code) and is_fresh:
            session = self._session = secrets.token_urlsafe(32)
        else:
            session = await self._from_ledger(bearer_of(request))
        return JSONResponse({"session": session}, headers={"Cache-Control": "no-store"})

    async def _from_ledger(self, code: str) -> str:
        with suppress(Unauthenticated):
            caller = await caller_with(self.service, code)
            if caller and (
                session := await tokens.exchange(self.service.projects.backend(caller.project), caller.name)
            ):
                return session
        self.service.rates.charge(None)
        raise Unauthenticated("this link has been used, or has expired; `waybill console` prints a new one", "token")

    async def _caller(self, request: HTTPConnection) -> Caller | None:
        if self._session and _is(bearer_of(request), self._session):
            return await caller_with(self.service, self.service.token)
        return None


def _is(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
