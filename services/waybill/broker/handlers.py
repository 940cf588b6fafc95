"""Calling a reader's handler, on either back end: its failure is logged and never ends the reading."""

from collections.abc import Awaitable, Callable

from waybill.broker.base import Delivery
from waybill.logs import log
from waybill.telemetry.envelopes import ids_in


async def handled(handle: Callable[[Delivery], Awaitable[None]], delivery: Delivery) -> bool:
    try:
        await handle(delivery)
    except Exception:
        log().exception("a message's handler failed", address=delivery.address, **ids_in(delivery.body))
        return False
    return True


def taken(handle: Callable[[Delivery], bool], delivery: Delivery) -> bool:
    try:
        return handle(delivery)
    except Exception:
        log().exception("a request's handler failed", address=delivery.address, **ids_in(delivery.body))
        return False
