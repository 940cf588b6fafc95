"""Calls that outlast an outage, for a while."""

import math
from collections.abc import Awaitable, Callable
from typing import TypeVar

from waybill.contracts.errors import Unavailable

T = TypeVar("T")


async def patiently(
    call: Callable[[], Awaitable[T]], seconds: float = math.inf, tell: Callable[[Unavailable], object] | None = None
) -> T:
    """`tell` hears of the outage once."""
    try:
        return await call()  # the usual case is spared tenacity's import
    except Unavailable as error:
        if tell:
            tell(error)
    from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

    async def again() -> T:
        return await call()

    retrying = AsyncRetrying(
        retry=retry_if_exception_type(Unavailable),
        wait=wait_exponential(0.05, max=0.5),
        stop=stop_after_delay(seconds),
        reraise=True,
    )
    return await retrying(again)
