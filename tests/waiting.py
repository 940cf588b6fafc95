"""Waiting on the test's event loop, for what gives no signal. `tests.fleet.waiting` is for tests that have no loop."""

import asyncio
from contextlib import suppress
from inspect import isawaitable


async def first_true(condition, seconds, despite=()):
    """`condition` may be async. An error of the kinds in `despite` counts as not yet."""
    async with asyncio.timeout(seconds):
        while True:
            with suppress(*despite):
                found = condition()
                if found := await found if isawaitable(found) else found:
                    return found
            await asyncio.sleep(0.01)
