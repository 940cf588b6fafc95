"""The memory and CPU of each service while much work is open and none of it moves."""

import asyncio
import fcntl
import re
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
from waybill.contracts.receipt import RunState
from waybill.files import parse_plan
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.requests import ListRequest

from benchmarks.servers import Servers
from benchmarks.systems import GATED_SLOTS, Setup, Waybill, as_the_command_does, running, team_folder, up, wide_plan
from benchmarks.workloads import PATIENCE_SECONDS, expect

SETTLING_SECONDS = 2


def measure_idle(mode: str, setup: Setup, servers: Servers, count: int, seconds: float) -> list[dict[str, Any]]:
    setup, urls = replace(setup, has_gate=True), servers.fleet_urls() if mode == "fleet" else None

    async def figures() -> list[dict[str, Any]]:
        with team_folder(setup) as folder, (folder / "gate").open("w") as gate:
            async with running(setup, folder, urls) if urls else up(setup, folder) as system:
                client, slots = system.clients[0], min(count, GATED_SLOTS * (setup.workers if urls else 1))
                fcntl.flock(gate, fcntl.LOCK_EX)
                run_id = await client.submit(wide_plan("gated"), {"values": list(range(count))})
                await _until_backlog(client, slots, count - slots)
                rows = await _watch(system, f"{count - slots:,} steps queued and {slots:,} running", seconds)
                fcntl.flock(gate, fcntl.LOCK_UN)
                expect("the run", (await client.wait(run_id)).output, count * (count + 1) // 2)

                question = parse_plan({"steps": [{"id": "ask", "agent": "user", "input": "Go on?"}]})
                results = await client.wait_many(await client.submit_many(question, [{}] * count))
                expect("the runs", [(it.state, len(it.questions)) for it in results], [(RunState.BLOCKED, 1)] * count)
                return rows + await _watch(system, f"then {count:,} runs waiting on people", seconds)

    return as_the_command_does(figures())


async def _until_backlog(client: Client, running: int, queued: int) -> None:
    async with asyncio.timeout(PATIENCE_SECONDS):
        while True:
            load = (await client.call(table.OVERVIEW, ListRequest())).agents["gated"]
            if (load.running, load.queued + load.mailed) == (running, queued):
                return
            await asyncio.sleep(0.2)


async def _watch(system: Waybill, situation: str, seconds: float) -> list[dict[str, Any]]:
    await asyncio.sleep(SETTLING_SECONDS)
    services = [(role, psutil.Process(pid)) for role, pids in system.pids.items() for pid in pids]
    began, before = time.monotonic(), [_cpu_seconds(process) for _, process in services]
    await asyncio.sleep(seconds)
    return [
        {
            "situation": situation,
            "service": role,
            "cpu_percent": 100 * (_cpu_seconds(process) - earlier) / (time.monotonic() - began),
            "rss_mb": process.memory_info().rss / 1e6,
            "peak_rss_mb": peak_mb(process.pid),
        }
        for (role, process), earlier in zip(services, before, strict=True)
    ]


def _cpu_seconds(process: psutil.Process) -> float:
    """From the scheduler, since `cpu_times` counts in hundredths of a second."""
    return sum(int(stat.read_text().split()[0]) for stat in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6
