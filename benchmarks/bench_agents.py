"""The agents that Waybill is timed with."""

import fcntl


def step(value: int) -> int:
    return value + 1


def join(values: list[int]) -> int:
    return sum(values)


def gated(value: int) -> int:
    """It uses no CPU while the benchmark holds the lock."""
    with open("gate") as gate:
        fcntl.flock(gate, fcntl.LOCK_SH)
    return value + 1


def text(size: int) -> str:
    return "x" * size


def length(value: str) -> int:
    return len(value)
