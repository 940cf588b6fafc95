"""Receipts: reading, replaying and pruning them."""

import time

from pydantic_core import from_json

from waybill.contracts.errors import Refused
from waybill.contracts.limits import INBOX_KEEP_SECONDS
from waybill.contracts.receipt import ChainedReceipt, State
from waybill.core.merging import has_unmerged
from waybill.core.replay import BrokenChain
from waybill.core.turn import StoredReceipt, iso_time
from waybill.ledger.history import RECEIPT_PAGE, no_such_run
from waybill.ledger.leftovers import Leftovers
from waybill.operations.backend import Backend
from waybill.operations.freeing import free_unnamed
from waybill.operations.listings import Pruned
from waybill.operations.requests import PruneRequest, ReceiptsRequest, RunRequest
from waybill.operations.results import ReceiptPage, Replayed, Transition, TransitionPage


async def _page(backend: Backend, request: ReceiptsRequest) -> list[StoredReceipt]:
    page = await backend.ledger.history.receipt_page(request.run_id, request.after)
    if not page and not request.after:
        raise no_such_run(request.run_id)
    return page


async def receipts(backend: Backend, request: ReceiptsRequest) -> ReceiptPage:
    """A page of a run's receipts, in order."""
    page = await _page(backend, request)
    return ReceiptPage(receipts=[ChainedReceipt(**from_json(each.body), hash=each.hash) for each in page])


async def transitions(backend: Backend, request: ReceiptsRequest) -> TransitionPage:
    """A page of the changes of state in a run's receipts, without inputs and outputs."""
    page, found = await _page(backend, request), []
    for stored in page:
        receipt = from_json(stored.body)
        change = receipt["changes"].get
        # Closing a step that is DONE already is no transition, but it is news.
        state = receipt["state"] or (receipt["kind"] == "done" and State.DONE)
        if state and receipt["step_id"]:
            about = change("closed", False), change("agent"), change("parent"), change("error") or change("reason")
            found.append(Transition(stored.seq, receipt["step_id"], receipt["kind"], State(state), *about))
    seq = page[-1].seq if page else request.after
    return TransitionPage.model_construct(transitions=found, seq=seq, more=len(page) == RECEIPT_PAGE)


async def replay(backend: Backend, request: RunRequest) -> Replayed:
    """Work out a run's state from its receipts alone, and compare that with what is stored."""
    try:
        count, differences = await backend.ledger.audit.compare(request.run_id)
    except BrokenChain as error:
        return _broken(request, error)
    return Replayed(id=request.run_id, receipts=count, equal=not differences, differences=differences)


async def rebuild(backend: Backend, request: RunRequest) -> Replayed:
    """Replace a run's stored state with what its receipts add up to. A broken chain changes nothing."""
    try:
        await backend.ledger.audit.rebuild(request.run_id)
    except BrokenChain as error:
        return _broken(request, error)
    return await replay(backend, request)


def _broken(request: RunRequest, error: BrokenChain) -> Replayed:
    return Replayed(id=request.run_id, receipts=None, equal=False, differences=[str(error)])


async def prune(backend: Backend, request: PruneRequest) -> Pruned:
    """Remove old messages, the artifacts and plans that nothing names and, only if asked, runs that ended long ago."""
    if request.runs and request.older_than is None:
        raise Refused("removing runs needs an age, as with --runs --older-than 30d")
    upkeep, before = backend.ledger.upkeep, time.time() - (request.older_than or INBOX_KEEP_SECONDS)
    messages = await upkeep.prune_messages(before)
    ended = await upkeep.ended_runs(iso_time(before)) if request.runs else []
    kept = [] if request.unmerged else [run_id for run_id in ended if await _has_unmerged_work(backend, run_id)]
    if runs := [run_id for run_id in ended if run_id not in kept and await upkeep.prune_run(run_id)]:
        await backend.ledger.feed.forget_pruned()
    answers = await Leftovers(backend.ledger.database, backend.ledger.project).remove_answers(runs)
    freed = await free_unnamed(backend, before)
    return Pruned(messages=messages, runs=len(runs), unmerged=kept, answers=answers, **freed._asdict())


async def _has_unmerged_work(backend: Backend, run_id: str) -> bool:
    _, root = await backend.ledger.history.step(run_id, "")
    return bool(root.pins) and has_unmerged((await backend.ledger.history.snapshot(run_id)).steps)
