"""How long commands take, as multiples of starting Python and importing asyncio."""

import asyncio
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.stored import seeded
from benchmarks.systems import BYTECODE, Setup, team_folder
from benchmarks.workloads import WrongResult
from tests.servers import clean_environment

BASELINE = 'python -c "import asyncio"'
PLAN = {"steps": [{"id": "only", "agent": "step", "input": 123456}]}
# Each command, and what it must print. The first run has an id, for `status` to ask about.
FIRST_RUN = ["waybill", "run", "plan.json", "--id", "first"], "123457"
COMMANDS = {
    BASELINE: ([sys.executable, "-c", "import asyncio"], ""),
    "waybill --help": (["waybill", "--help"], "Usage"),
    "waybill run (one step)": (["waybill", "run", "plan.json"], "123457"),
    "waybill status": (["waybill", "status"], "COMPLETED"),
    "waybill status RUN": (["waybill", "status", "first"], "COMPLETED"),
}


def measure_startup(setup: Setup, repeats: int, receipts: int) -> dict[str, dict[str, Any]]:
    with team_folder(setup) as folder:
        asyncio.run(_fill_ledger(setup, folder, receipts))
        (folder / "plan.json").write_text(json.dumps(PLAN))
        _time(folder, *FIRST_RUN)
        # In turns, so that a busy moment slows all alike. The first turn only fills the bytecode cache.
        turns = [{name: _time(folder, *COMMANDS[name]) for name in COMMANDS} for _ in range(repeats + 1)][1:]
    seconds = {name: [turn[name] for turn in turns] for name in COMMANDS}
    medians = {name: statistics.median(seconds[name]) for name in COMMANDS}
    return {
        name: {"ms": 1000 * median, "multiple": median / medians[BASELINE], "seconds": seconds[name]}
        for name, median in medians.items()
    }


async def _fill_ledger(setup: Setup, folder: Path, receipts: int) -> None:
    async with seeded(setup, folder) as (_, filler):
        await filler.fill(receipts)


def _time(folder: Path, command: list[str], expected: str) -> float:
    # It drops PYTHONDONTWRITEBYTECODE.
    environment = clean_environment(PYTHONPYCACHEPREFIX=BYTECODE)
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, input="", capture_output=True, text=True)
    seconds = time.perf_counter() - began
    if done.returncode or expected not in done.stdout:
        raise WrongResult(f"{' '.join(command)} exited {done.returncode}, and printed:\n{done.stdout}{done.stderr}")
    return seconds
