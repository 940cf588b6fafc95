"""Ends an answer that is being streamed as soon as its token is no longer good."""

import asyncio
from collections.abc import Awaitable, Callable

from starlette.datastructures import Headers
from starlette.types import Message, Send

from waybill.contracts.errors import WaybillError

IDLE_CHECK_SECONDS = 1.0


async def while_admitted(
    answer: Callable[[Send], Awaitable[None]], send: Send, confirm: Callable[[], Awaitable[object]]
) -> None:
    """`confirm` is asked before each piece, and while the stream is idle. A ledger that cannot say ends it too."""
    watcher: asyncio.Task[None] | None = None
    is_events = False

    async def check() -> None:
        try:
            await confirm()
        except WaybillError:
            if not cutoff.expired():
                cutoff.reschedule(0)
            await asyncio.Future()  # until that cancels it

    async def watch() -> None:
        while True:
            await asyncio.sleep(IDLE_CHECK_SECONDS)
            await check()

    async def checked_send(message: Message) -> None:
        nonlocal watcher, is_events
        if message["type"] == "http.response.start":
            is_events = Headers(raw=message.get("headers", [])).get("content-type", "").startswith("text/event-stream")
        if is_events or message.get("more_body"):
            watcher = watcher or asyncio.create_task(watch())
            if message.get("body"):
                await check()
        await send(message)

    try:
        async with asyncio.timeout(None) as cutoff:
            await answer(checked_send)
    except TimeoutError:
        if not cutoff.expired():
            raise
        if is_events:  # any other answer is left unfinished, so that a part of a file cannot pass for the whole
            await send({"type": "http.response.body"})
    finally:
        if watcher:
            watcher.cancel()
