"""The agents that Waybill is timed with."""

import fcntl
from pathlib import Path
from typing import Any


def step(value: int) -> int:
    return value + 1


def join(values: list[int]) -> int:
    return sum(values)


def gated(value: int) -> int:
    """It uses no CPU while the benchmark holds the lock."""
    with Path("gate").open() as gate:
        fcntl.flock(gate, fcntl.LOCK_SH)
    return value + 1


def checker(given: dict[str, Any]) -> dict[str, bool]:
    return {"pass": given["output"] == given["input"] + 1}


def text(size: int) -> str:
    return "x" * size


def length(value: str) -> int:
    return len(value)
