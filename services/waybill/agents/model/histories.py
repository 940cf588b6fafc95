"""A model's history, as the session that a later step of the same agent goes on with."""

import asyncio
from typing import Any

from pydantic_core import to_json

from waybill.agents.model.session import Session


async def earlier_history(session: Session) -> bytes | None:
    """Never the step's own, so that every attempt starts from the same messages."""
    found = await _call(session, "session.load", earlier=True)
    return to_json(session.attempt.store.load(found["value"])) if found["outcome"] == "recorded" else None


async def keep_history(session: Session, history: bytes) -> None:
    if session.attempt.purpose == "work":  # nothing goes on from a check
        await _call(session, "session.save", value=session.attempt.store.keep_json(history, by_reference=True))


async def _call(session: Session, op: str, **fields: Any) -> Any:
    return await asyncio.to_thread(session.attempt.ask, "call", {"op": op, **fields})
