"""A model's history, as the session that a later step of the same agent goes on with."""

import asyncio
from functools import partial
from typing import Any

from pydantic_core import to_json

from waybill.agents.consulting import call
from waybill.agents.model.session import Session


async def earlier_history(session: Session) -> bytes | None:
    """The same for every attempt of a round, though one that ends well replaces the step's own."""
    if session.ctx.review and _may_act(session):  # or it would not know what it has already sent or paid for
        messages = await session.ctx.once("the last round", partial(_load, session, earlier=False))
    else:
        messages = await _load(session, earlier=True)
    return to_json(messages) if messages else None


def _may_act(session: Session) -> bool:
    outward = (tool for tool in session.setup.tools if tool.builtin in (None, "shell") and not tool.read_only)
    return bool(session.setup.spec.delegate_to) or any(outward)


async def _load(session: Session, *, earlier: bool) -> Any:
    found = await _call(session, "session.load", earlier=earlier)
    return session.attempt.store.load(found["value"]) if found["outcome"] == "recorded" else None


async def keep_history(session: Session, history: bytes) -> None:
    if session.attempt.purpose == "work":  # nothing goes on from a check
        await _call(session, "session.save", value=session.attempt.store.keep_json(history, by_reference=True))


async def _call(session: Session, op: str, **fields: Any) -> Any:
    return await asyncio.to_thread(call, session.attempt, op, **fields)
