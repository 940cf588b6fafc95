"""Two thousand random worlds hold every invariant, and between them meet every fault."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulator.coverage import EXPECTED

SEEDS = 2_000


def python(*arguments, **variables):
    command = [sys.executable, *map(str, arguments)]
    root = Path(__file__).parents[2]
    return subprocess.run(command, cwd=root, env=os.environ | variables, capture_output=True, text=True, check=False)


@pytest.mark.timeout(600)
def test_every_seed_holds_and_every_fault_and_path_comes_about():
    result = python("-m", "tests.simulator", "--seeds", SEEDS)
    assert result.returncode == 0, result.stdout + result.stderr
    *lines, summary = result.stdout.splitlines()
    assert summary.startswith(f"{SEEDS:,} seeds, 0 failed")
    met = {name for count, name in (line.split(maxsplit=1) for line in lines) if count != "0"}
    assert [name for name in EXPECTED if name not in met] == []


def test_a_seed_gives_the_same_trace_whatever_the_hash_seed():
    program = "from tests.simulator.seeds import simulate\nfor seed in range(40): simulate(seed, print)"
    first, second = (python("-c", program, PYTHONHASHSEED=hash_seed) for hash_seed in ("1", "2"))
    assert first.returncode == 0, first.stderr
    assert first.stdout.splitlines() == second.stdout.splitlines()


def test_one_command_replays_a_seed():
    trace = python("-m", "tests.simulator", "--seed", 3).stdout
    assert "submitted" in trace
    assert trace.endswith("every invariant held\n")
