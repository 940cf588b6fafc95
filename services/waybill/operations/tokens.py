"""A project's tokens, and the record of what was done with them outside any run."""

import hashlib
import re
import secrets
import time
from typing import Literal, cast

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.errors import Refused, Unauthenticated
from waybill.contracts.fields import Document, Name, Seconds
from waybill.core.turn import iso_time
from waybill.ledger.tokens import StoredToken
from waybill.operations.backend import Backend
from waybill.operations.callers import CALLER, OPERATOR, ROLES, Caller, Role
from waybill.operations.paging import Page, PageRequest
from waybill.operations.requests import Nothing

PREFIX = "wbt_"  # so that a scanner for leaked secrets can know one
LINK_SECONDS = 600.0
SESSION_SECONDS = 12 * 3600.0


class TokenRequest(Document):
    name: Name


class CreateTokenRequest(TokenRequest):
    roles: list[Role] = Field(min_length=1, max_length=len(ROLES))
    expires_in: Seconds | None = Field(default=None, description="Seconds, or a duration such as 30d")


class TokenSummary(Message):
    name: str
    project: str
    roles: list[Role]
    state: Literal["active", "expired", "revoked"]
    created_at: str
    created_by: str
    expires_at: str | None
    revoked_at: str | None


class CreatedToken(TokenSummary):
    token: str = Field(repr=False, description="It is not stored, or shown again")


class TokenPage(Page):
    tokens: list[TokenSummary] = Field(description="Newest first")


class Identity(Message):
    actor: str
    project: str
    roles: list[Role] = Field(description="With those that its own include")


class Action(Message):
    at: str
    actor: str
    action: str
    subject: str | None
    outcome: str = Field(description="`done`, `failed`, `refused`, or `begun` if its end is not known")
    rule: str | None = Field(description="That it was refused by")


class ActionPage(Page):
    actions: list[Action] = Field(description="Newest first")


def hash_of(token: str) -> str:
    """A token has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(token.encode()).hexdigest()


def caller_with(stored: StoredToken) -> Caller:
    """Raises Unauthenticated if it is no longer good."""
    token = _summary(stored)
    if token.state != "active":
        what = f"was revoked at {token.revoked_at}" if token.revoked_at else f"expired at {token.expires_at}"
        raise Unauthenticated(f"token {token.name!r} {what}; ask an admin for a new one", token.state)
    return Caller(token.name, frozenset(token.roles), token.project, token.project)


async def create(backend: Backend, request: CreateTokenRequest) -> CreatedToken:
    """Make a token for this project."""
    if request.name == OPERATOR:
        raise Refused(f"{OPERATOR!r} is the name of the orchestrator's own token; choose another")
    token, now = PREFIX + secrets.token_urlsafe(32), time.time()
    roles = ",".join(role for role in ROLES if role in request.roles)
    until = now + request.expires_in if request.expires_in else None
    stored = await backend.ledger.tokens.add(request.name, hash_of(token), roles, CALLER.get().actor, now, until)
    return CreatedToken(**dict(_summary(stored)), token=token)


def sign_in_link(url: str, code: str) -> str:
    """A browser sends a fragment to no server, and puts none in a Referer."""
    return f"{url.rstrip('/')}/#/sign-in/{code}"


def sign_in_request() -> CreateTokenRequest:
    """For a token that a link may carry. It is in the ledger, so that any orchestrator can `exchange` it."""
    return CreateTokenRequest(name=f"sign-in-{secrets.token_hex(6)}", roles=["admin"], expires_in=LINK_SECONDS)


async def exchange(backend: Backend, name: str) -> str | None:
    """Ends a link's token, and returns a session's. None for any other token, and for the second of two callers."""
    if not (link := re.fullmatch("sign-in-([0-9a-f]{12})", name)):
        return None
    token, now, stored = PREFIX + secrets.token_urlsafe(32), time.time(), backend.ledger.tokens
    if (used := await stored.revoke(name, now)).revoked_at != now:
        return None
    await stored.add(f"console-{link[1]}", hash_of(token), used.roles, used.created_by, now, now + SESSION_SECONDS)
    return token


async def list_all(backend: Backend, request: PageRequest) -> TokenPage:
    """The project's tokens, without their secrets."""
    found = await backend.ledger.tokens.page(int(request.before()[0]), request.limit + 1)
    page, cursor = request.cut(found, lambda token: token.number)
    return TokenPage(tokens=list(map(_summary, page)), next=cursor)


async def revoke(backend: Backend, request: TokenRequest) -> TokenSummary:
    """End a token at once, on every orchestrator, with its open streams. Safe to repeat."""
    if request.name == OPERATOR:
        raise Refused("the operator's token is the orchestrator's WAYBILL_TOKEN; change that, and restart it")
    return _summary(await backend.ledger.tokens.revoke(request.name, time.time()))


async def whoami(backend: Backend, request: Nothing) -> Identity:
    """The caller's name, project and roles."""
    caller = CALLER.get()
    return Identity(actor=caller.actor, project=caller.project, roles=list(filter(caller.has, ROLES)))


async def list_actions(backend: Backend, request: PageRequest) -> ActionPage:
    """Who changed the project outside a run, as its team, tokens or schedules; and who was refused, by which rule."""
    found = await backend.ledger.actions.page(int(request.before()[0]), request.limit + 1)
    page, cursor = request.cut(found, lambda action: action.number)
    return ActionPage(actions=[Action(**it._asdict() | {"at": iso_time(it.at)}) for it in page], next=cursor)


def _summary(stored: StoredToken) -> TokenSummary:
    has_expired = stored.expires_at is not None and stored.expires_at <= time.time()
    return TokenSummary(
        name=stored.name,
        project=stored.project,
        roles=cast(list[Role], stored.roles.split(",")),
        state="revoked" if stored.revoked_at else "expired" if has_expired else "active",
        created_at=iso_time(stored.created_at),
        created_by=stored.created_by,
        expires_at=iso_time(stored.expires_at) if stored.expires_at else None,
        revoked_at=iso_time(stored.revoked_at) if stored.revoked_at else None,
    )
