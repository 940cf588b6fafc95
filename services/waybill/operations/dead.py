"""Dead letters."""

import time

from waybill.broker.base import Delivery
from waybill.contracts import topology
from waybill.contracts.envelope import Request
from waybill.contracts.errors import Conflict
from waybill.contracts.wire import Opened, Unreadable, unpack
from waybill.core.turn import iso_time
from waybill.ledger.dead_letters import DeadLetter
from waybill.operations.backend import Backend
from waybill.operations.listings import Letter, Letters
from waybill.operations.paging import PageRequest
from waybill.operations.requests import LetterRequest
from waybill.orchestrator.intake import sort_reports


def _listed(letter: DeadLetter, message: str | None = None) -> Letter:
    return Letter(
        id=letter.id,
        died_at=iso_time(letter.died_at),
        address=letter.address,
        owner=letter.owner,
        reason=letter.reason,
        size=len(letter.message),
        message=message,
    )


async def list_letters(backend: Backend, request: PageRequest) -> Letters:
    """Messages that could not be used, each with its reason and owner."""
    letters = backend.ledger.dead_letters
    page, cursor = request.cut(
        await letters.list(request.limit + 1, *request.before()), lambda it: f"{it.died_at!r} {it.id}"
    )
    return Letters(letters=list(map(_listed, page)), total=await letters.count(), next=cursor)


async def show_letter(backend: Backend, request: LetterRequest) -> Letter:
    """A dead letter with its message."""
    letter = await backend.ledger.dead_letters.get(request.letter_id)
    return _listed(letter, letter.message.decode(errors="backslashreplace"))


async def drop_letter(backend: Backend, request: LetterRequest) -> Letter:
    """Forget a dead letter."""
    letter = await backend.ledger.dead_letters.get(request.letter_id)
    await backend.ledger.dead_letters.drop(request.letter_id)
    return _listed(letter)


async def retry_letter(backend: Backend, request: LetterRequest) -> Letter:
    """Deliver a dead letter again. One that is still bad stays, and the refusal says why."""
    letter = await backend.ledger.dead_letters.get(request.letter_id)
    deliver = _report_again if letter.address == topology.REPORTS else _mail_again
    if why := await deliver(backend, letter):
        raise Conflict(f"dead letter {request.letter_id} stays: {why}")
    await backend.ledger.dead_letters.drop(request.letter_id)
    return _listed(letter)


async def _report_again(backend: Backend, letter: DeadLetter) -> str | None:
    """Under its original speaker, so that a retry makes no forgery good."""
    faults = []
    for project, item in sort_reports(Delivery(letter.message, letter.speaker, letter.address), time.time()):
        if isinstance(item, DeadLetter):
            faults.append(item.reason)
        elif project != backend.ledger.project:
            faults.append("it is about another project")
        else:
            faults += map(str, await backend.orchestrator.desk(project).commit([item]))
    return next(iter(faults), None)


async def _mail_again(backend: Backend, letter: DeadLetter) -> str | None:
    match unpack(letter.message):
        case [Unreadable(reason, _)]:
            return reason
        case [Opened(Request(owner_epoch=None) as request, _)] if letter.address == topology.mailbox(
            backend.ledger.project, request.recipient
        ):
            if backend.orchestrator.driver is None:
                return "its mailbox is in another process, which sends again any request that still matters"
            await backend.orchestrator.broker.publish(letter.address, letter.message)
            return None
    return "a mailbox takes single requests for its own agent, and this is not one"
