"""How a plain or an async function waits for its calls."""

import time
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Protocol, TypeVar, cast

T = TypeVar("T")
Action = Callable[[], Any]


class Waiting(Protocol):
    async def block(self, function: Callable[..., Any], *arguments: Any) -> Any: ...

    async def sleep(self, seconds: float) -> None: ...

    async def perform(self, action: Action) -> Any: ...


class Blocking:
    """Never suspends, so a coroutine that awaits nothing else ends in one `send`."""

    async def block(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def perform(self, action: Action) -> Any:
        result = action()
        if isinstance(result, Coroutine):
            import asyncio

            return asyncio.run(result)
        return result


class OnLoop:
    async def block(self, function: Callable[..., Any], *arguments: Any) -> Any:
        import asyncio

        # Shielded, so that the report of an effect is still sent if its task is cancelled.
        return await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, function, *arguments))

    async def sleep(self, seconds: float) -> None:
        import asyncio

        await asyncio.sleep(seconds)

    async def perform(self, action: Action) -> Any:
        result = action()
        return await result if isinstance(result, Awaitable) else result


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return cast(T, stop.value)
    raise AssertionError("a blocking call was suspended")
