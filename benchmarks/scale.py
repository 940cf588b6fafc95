"""What a step costs in a large run, against a run of a tenth of the size."""

import asyncio
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import psutil

from benchmarks.servers import Servers
from benchmarks.systems import Setup, as_the_command_does, running, team_folder
from benchmarks.workloads import Work, measure

SAMPLE_SECONDS = 0.05


def measure_scale(mode: str, setup: Setup, servers: Servers, steps: int, repeats: int) -> dict[str, Any]:
    sizes = []
    for width in (max(steps // 10, 1), steps):
        urls = servers.fleet_urls() if mode == "fleet" else None
        # New processes for each size, since one that has grown does not shrink.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            sizes.append(process.submit(_one_size, setup, urls, Work(("wide",), width=width, repeats=repeats)).result())
    return {"sizes": sizes, "ratio": sizes[1]["ms_per_step"] / sizes[0]["ms_per_step"]}


def _one_size(setup: Setup, urls: tuple[str, str, str] | None, work: Work) -> dict[str, Any]:
    async def watched() -> dict[str, Any]:
        with team_folder(setup) as folder:
            async with running(setup, folder, urls) as system:
                timing, peaks = asyncio.create_task(measure(system, work)), dict.fromkeys(system.pids, 0.0)
                while not timing.done():
                    await asyncio.wait([timing], timeout=SAMPLE_SECONDS)
                    for role, pids in system.pids.items():
                        peaks[role] = max(peaks[role], *(psutil.Process(pid).memory_info().rss / 1e6 for pid in pids))
                return {"steps": work.width, **timing.result()["wide"], "peak_rss_mb": peaks}

    return as_the_command_does(watched())
