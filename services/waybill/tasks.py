"""Background work that ends with its owner, and calls that outlast an outage."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from waybill.contracts.errors import Unavailable
from waybill.logs import log

T = TypeVar("T")


class Tasks:
    """Unlike a task group, one task's failure is logged and leaves the others running."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log().error("a background task failed", exc_info=error)

    async def cancel(self) -> None:
        while running := list(self._running):
            for task in running:
                task.cancel()
            await asyncio.wait(running)


async def until_available(call: Callable[..., Awaitable[T]], *arguments: Any) -> T:
    try:
        return await call(*arguments)  # the usual case is spared tenacity's import and set-up
    except Unavailable:
        from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential

    async def again() -> T:
        return await call(*arguments)

    return await AsyncRetrying(retry=retry_if_exception_type(Unavailable), wait=wait_exponential(0.05, max=1))(again)
