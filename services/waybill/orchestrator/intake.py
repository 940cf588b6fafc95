"""Sorts what the broker delivers into reports and dead letters."""

from collections.abc import Iterator

from waybill.broker.base import Delivery
from waybill.contracts.envelope import FromWorker
from waybill.contracts.wire import Opened, unpack
from waybill.ledger.dead_letters import DeadLetter
from waybill.orchestrator.writer import Incoming


def sort_reports(delivery: Delivery, now: float) -> Iterator[tuple[str | None, Incoming | DeadLetter]]:
    """Each with its project, where one is known."""
    speaker = delivery.speaker
    project, owner = speaker or (None, None)
    for item in unpack(delivery.body):
        if not isinstance(item, Opened):
            reason = item.reason
        elif speaker is None:
            reason = "the message names no broker login of this fleet in its user_id, so its sender is unknown"
        elif not isinstance(item.envelope, FromWorker):
            reason = f"only the orchestrator sends {item.envelope.kind}"
        else:
            yield project or item.envelope.project, Incoming(item.envelope, item.payload, speaker)
            continue
        yield project, DeadLetter(now, delivery.address, owner, reason, speaker, item.payload)


def sort_dead(delivery: Delivery, now: float) -> tuple[str | None, DeadLetter]:
    """A worker cannot say why it refuses a message, so the message is read again here."""
    project, owner = delivery.speaker or (None, None)
    match delivery.address.split("."):
        case ["waybill", project, "agent", owner]:
            pass
    items = unpack(delivery.body)
    reason = next((item.reason for item in items if not isinstance(item, Opened)), None)
    if reason is None and delivery.death == "rejected":
        reason = "a mailbox takes single requests for its own agent, and this is not one"
    reason = reason or f"the broker gave up on it: {delivery.death}"
    return project, DeadLetter(now, delivery.address, owner, reason, delivery.speaker, delivery.body)
