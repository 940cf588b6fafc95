"""A limit on how fast each caller may ask one orchestrator."""

import time
from collections.abc import Hashable

from waybill.contracts.errors import TooFast
from waybill.contracts.limits import MAX_REQUEST_BURST, MAX_REQUESTS_PER_SECOND

_FORGET_ABOVE = 10_000  # callers


class Rates:
    def __init__(self, per_second: float = MAX_REQUESTS_PER_SECOND, burst: int = MAX_REQUEST_BURST) -> None:
        self._per_second = per_second
        self._burst = burst
        self._rested_at: dict[Hashable, float] = {}  # when each caller has its whole burst again

    def charge(self, who: Hashable) -> None:
        """Raises TooFast, and then charges nothing."""
        now = time.monotonic()
        owed = max(self._rested_at.get(who, now) - now, 0) + 1 / self._per_second
        if owed > self._burst / self._per_second:
            limit = f"{self._per_second:,g} a second, after a burst of {self._burst:,}"
            raise TooFast(f"too many requests: the limit for each token is {limit}; try again in a second")
        if len(self._rested_at) > _FORGET_ABOVE:
            self._rested_at = {other: at for other, at in self._rested_at.items() if at > now}
        self._rested_at[who] = now + owed
