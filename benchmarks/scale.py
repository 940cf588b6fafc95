"""What a step costs in a large run, against a run of a tenth of the size."""

import asyncio
import multiprocessing
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import psutil
from waybill.operations import table
from waybill.operations.requests import ListRequest, RunRequest

from benchmarks.servers import Servers
from benchmarks.systems import Setup, Waybill, as_the_command_does, running, team_folder
from benchmarks.workloads import expect, perform

SAMPLE_SECONDS = 0.05
WARM_UP_STEPS = 1000


def measure_scale(mode: str, setup: Setup, servers: Servers, steps: int, repeats: int) -> dict[str, Any]:
    sizes = []
    for width, timings in ((max(steps // 10, 1), repeats), (steps, 1)):
        urls = servers.fleet_urls() if mode == "fleet" else None
        # New processes for each size, since one that has grown does not shrink.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            sizes.append(process.submit(_one_size, setup, urls, width, timings).result())
    return {"sizes": sizes, "ratio": sizes[1]["ms_per_step"] / sizes[0]["ms_per_step"]}


def _one_size(setup: Setup, urls: tuple[str, str, str] | None, width: int, timings: int) -> dict[str, Any]:
    async def watched() -> dict[str, Any]:
        with team_folder(setup) as folder:
            async with running(setup, folder, urls) as system:
                timing, peaks = asyncio.create_task(_time(system, width, timings)), dict.fromkeys(system.pids, 0.0)
                while not timing.done():
                    await asyncio.wait([timing], timeout=SAMPLE_SECONDS)
                    for role, pids in system.pids.items():
                        peaks[role] = max(peaks[role], *(psutil.Process(pid).memory_info().rss / 1e6 for pid in pids))
                return {"steps": width, **timing.result(), "peak_rss_mb": peaks}

    return as_the_command_does(watched())


async def _time(system: Waybill, width: int, timings: int) -> dict[str, Any]:
    await perform(system, "wide", min(width, WARM_UP_STEPS), 1)
    seconds = [await perform(system, "wide", width, 1) for _ in range(timings)]
    client = system.clients[0]
    newest, began = (await client.call(table.OVERVIEW, ListRequest(limit=1))).runs[0], time.perf_counter()
    digest = await client.call(table.RUN_DIGEST, RunRequest(run_id=newest.id))
    status_ms = 1000 * (time.perf_counter() - began)
    expect("the status", len(digest.steps or ()) + sum(some.count for some in digest.left_out), width + 2)
    return {"ms_per_step": 1000 * statistics.median(seconds) / width, "seconds": seconds, "status_ms": status_ms}
