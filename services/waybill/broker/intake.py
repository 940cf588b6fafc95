"""Reading a mailbox without holding a request that another worker could take.

An acknowledgement refills the prefetch window, so one is sent only while a whole window fits in the free slots.
"""

from collections.abc import Callable

from waybill.broker.base import Delivery, Slots
from waybill.broker.handlers import taken
from waybill.broker.subscription import Subscription

_WIDEST_WINDOW = 16


def _window(slots: Slots) -> int:
    return max(1, min(slots.free() // 2, _WIDEST_WINDOW))


class Intake:
    """One spell of reading, with one window. It ends when the free slots call for another."""

    def __init__(self, subscription: Subscription, slots: Slots, handle: Callable[[Delivery], bool]) -> None:
        self._subscription = subscription
        self._slots = slots
        self._handle = handle
        self.window = _window(slots)
        self._unsettled: list[tuple[int, bool]] = []

    async def arrive(self, delivery: Delivery, tag: int) -> None:
        accepted = taken(self._handle, delivery)
        fits = self._slots.free() >= self.window
        far_too_narrow = _window(self._slots) >= 4 * self.window
        if fits and not far_too_narrow and not self._subscription.woken:
            await self._settle(tag, accepted)
        else:
            self._unsettled.append((tag, accepted))
            self._subscription.wake()

    async def finish(self) -> None:
        await self._subscription.wait(idle=lambda: True)
        await self._subscription.cancel()
        for tag, accepted in self._unsettled:
            await self._settle(tag, accepted)

    async def _settle(self, tag: int, accepted: bool) -> None:
        if accepted:
            await self._subscription.channel.basic_ack(tag, wait=False)
        else:
            await self._subscription.channel.basic_reject(tag, requeue=False, wait=False)
