"""When a run's steps changed state, and one step's receipts."""

import re
from datetime import datetime
from typing import NamedTuple

import msgspec
from pydantic import Field
from pydantic_core import to_json

from waybill.contracts.calls import Message
from waybill.contracts.envelope import Count, Id
from waybill.contracts.receipt import ChainedReceipt, State
from waybill.operations.backend import Backend
from waybill.operations.requests import RunRequest
from waybill.operations.views.steps import PageSize

READ_RECEIPTS = 5_000
_LATER_ITEM = re.compile(r"\[\d{2,}\]")  # the first ten of a for_each stand for the rest


class TimelineRequest(RunRequest):
    after: Count = Field(default=0, description="The `seq` of the last page")


class Mark(NamedTuple):
    step_id: str
    state: State
    at: float
    final: bool
    actor: str


class TimelinePage(Message):
    marks: list[Mark]
    seq: int = Field(description="Of the last receipt that was read; ask again after it")
    more: bool


class TrailRequest(TimelineRequest):
    step_id: Id | None = Field(default=None, description="By default, those of all steps")
    limit: PageSize = 100


class Trail(Message):
    receipts: list[ChainedReceipt]
    more: bool


class _Changes(msgspec.Struct):
    closed: bool = False


class _Receipt(msgspec.Struct):
    """Its other fields, which may be large, are skipped unread."""

    seq: int
    step_id: str | None
    state: State | None
    at: datetime
    actor: str
    changes: _Changes


async def timeline(backend: Backend, request: TimelineRequest) -> TimelinePage:
    """A page of the moments at which steps changed state or ended. Of a for_each, it has the first ten items."""
    run = await backend.ledger.history.run(request.run_id)
    page = await backend.ledger.browsing.receipts(run.id, request.after, READ_RECEIPTS)
    decoder, marks, seq = msgspec.json.Decoder(_Receipt), [], request.after
    for body, _ in page:
        receipt = decoder.decode(body)
        seq, is_final = receipt.seq, receipt.changes.closed
        if receipt.step_id and (receipt.state or is_final) and not _LATER_ITEM.search(receipt.step_id):
            state = receipt.state or State.DONE  # closing a step that is DONE already is no transition
            marks.append(Mark(receipt.step_id, state, receipt.at.timestamp(), is_final, receipt.actor))
    return TimelinePage.model_construct(marks=marks, seq=seq, more=len(page) == READ_RECEIPTS)


async def trail(backend: Backend, request: TrailRequest) -> Trail:
    """A short page of the receipts of one step, or of a run."""
    run, step = await backend.ledger.history.step(request.run_id, request.step_id or "")
    named = f'"run_id":"{run.id}","step_id":{to_json(step.id).decode()},"kind"' if step.id else ""
    after = max(request.after, step.position - 1)
    page = await backend.ledger.browsing.receipts(run.id, after, request.limit + 1, named)
    receipts = [ChainedReceipt(**msgspec.json.decode(body), hash=digest) for body, digest in page[: request.limit]]
    own = [each for each in receipts if not step.id or each.step_id == step.id]  # an output can quote a receipt
    return Trail(receipts=own, more=len(page) > request.limit)
