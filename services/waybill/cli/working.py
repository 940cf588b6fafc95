"""`worker`."""

import asyncio
import signal
from contextlib import AsyncExitStack
from pathlib import Path

from waybill.cli.execution import stop_signals
from waybill.logs import log
from waybill.operations.team_file import DEFAULT_TEAM
from waybill.operations.working import Health, fleet_worker
from waybill.settings import load_settings


async def worker(path: Path | None, agents: list[str] | None) -> int:
    signals: asyncio.Queue[int] = asyncio.Queue()
    settings, only, health = load_settings(), set(agents) if agents else None, None
    async with AsyncExitStack() as stack:
        if settings.worker_listen:
            from waybill.api.worker_health import serving_health

            await stack.enter_async_context(serving_health(settings, health := Health()))
        serving = await stack.enter_async_context(fleet_worker(settings, path or DEFAULT_TEAM, only, health))
        for number in stop_signals():
            asyncio.get_running_loop().add_signal_handler(number, signals.put_nowait, number)
        if (heard := await signals.get()) != signal.SIGTERM:
            return 128 + heard
        log().info("draining; another signal hands running attempts back", worker=serving.id)
        ends = [asyncio.create_task(serving.drain()), asyncio.create_task(signals.get())]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        for end in ends:
            end.cancel()
    return 0
