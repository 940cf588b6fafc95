"""A run's or a project's receipts, as they are committed."""

import asyncio
import time
from typing import Literal

from pydantic import Field
from pydantic_core import from_json

from waybill.contracts.calls import Message
from waybill.contracts.envelope import Count
from waybill.contracts.errors import Conflict
from waybill.contracts.fields import Document, RunId
from waybill.contracts.limits import MAX_LONG_POLL_SECONDS
from waybill.contracts.receipt import ChainedReceipt, RunState
from waybill.ledger.history import RECEIPT_PAGE
from waybill.operations.backend import Backend
from waybill.operations.reading import POLL_SECONDS
from waybill.orchestrator.followers import ANY_RUN

GATHER_SECONDS = 0.02  # so that a follower of a busy project reads many commits at once, and not after each


class EventsRequest(Document):
    run_id: RunId | None = Field(default=None, description="Without it, the events are the whole project's")
    after: Count | Literal["now"] = Field(default=0, description="The `id` of the last event that the caller has")
    seconds: float = Field(default=30, ge=0, le=MAX_LONG_POLL_SECONDS, description="How long to wait for one")


class Event(Message):
    id: int = Field(description="Its place in the project or, among one run's events, its `seq`")
    receipt: ChainedReceipt


class EventPage(Message):
    events: list[Event]
    after: int = Field(description="Ask again after this")
    more: bool = Field(description="Further events can be read at once")
    state: RunState | None = Field(description="The run's, as of its newest receipt")
    undriven: bool = Field(description="The run is open, and no embedded process drives it")

    @property
    def has_ended(self) -> bool:
        return not self.more and self.state not in (None, RunState.RUNNING, RunState.BLOCKED)


async def events(backend: Backend, request: EventsRequest) -> EventPage:
    """The receipts after a given one, in order. If there are none yet, it waits for some, unless the run has ended."""
    deadline, after = time.monotonic() + request.seconds, request.after
    while True:
        # Listening starts before reading, so that no commit falls between the two.
        change = backend.desk.followers.wait_for_change(request.run_id or ANY_RUN, POLL_SECONDS + 1)
        changed = asyncio.create_task(change)
        try:
            await asyncio.sleep(0)
            page, now = await _read(backend, request.run_id, after), time.monotonic()
            if page.events or page.more or page.has_ended or now >= deadline or backend.closing:
                return page
            after = page.after
            # Other processes' commits are looked for on a beat that all waits share, so that they share a query.
            await asyncio.wait([changed], timeout=min(POLL_SECONDS - now % POLL_SECONDS + 0.002, deadline - now))
            if changed.done():
                await asyncio.sleep(GATHER_SECONDS)
        finally:
            changed.cancel()


async def _read(backend: Backend, run_id: str | None, after: int | Literal["now"]) -> EventPage:
    run = (await backend.heads.read(run_id)).run if run_id else None
    newest = run.seq if run else await backend.position.read()
    after = newest if after == "now" else after
    if after > newest:
        whose = f"run {run_id!r}" if run else f"project {backend.ledger.project!r}"
        raise Conflict(f"{whose} has no event {after}; its newest is {newest}. Follow it from the start")
    if after == newest:
        found = []
    elif run:
        stored = await backend.ledger.history.receipt_page(run.id, after)
        found = [(each.seq, each) for each in stored if each.seq <= newest]  # so that `state` is as of the last
        if not found:
            raise Conflict(f"receipts {after + 1} to {newest} of run {run.id} are missing")
        after = found[-1][0]
    else:
        found, reached = await backend.ledger.feed.page(after, RECEIPT_PAGE)
        after = reached if reached > after else newest  # all the rest has been pruned
    return EventPage(
        events=[Event(id=place, receipt=ChainedReceipt(**from_json(it.body), hash=it.hash)) for place, it in found],
        after=after,
        more=after < newest,
        state=run.state if run else None,
        undriven=bool(run and backend.is_undriven(run)),
    )
