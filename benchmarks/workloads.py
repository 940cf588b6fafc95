"""The work that every system is timed on. The peers import this too, so it needs only the standard library."""

import asyncio
import statistics
import time
from dataclasses import dataclass
from typing import Any, Protocol

WORKLOADS = ("many", "wide", "chain")
PATIENCE_SECONDS = 1800


class WrongResult(Exception):
    pass


class System(Protocol):
    """A step returns its input plus one, and is recorded before the next starts."""

    async def chains(self, starts: list[int], depth: int) -> list[int]:
        """One run of `depth` steps for each starting value, all at once."""

    async def wide(self, width: int) -> int:
        """One run: a step for each number below `width`, in parallel, and a join that adds up their results."""


@dataclass(frozen=True)
class Work:
    workloads: tuple[str, ...] = WORKLOADS
    runs: int = 400
    depth: int = 5
    width: int = 1000
    length: int = 100
    repeats: int = 3


async def measure(system: System, work: Work) -> dict[str, dict[str, Any]]:
    sizes = {"many": work.runs, "wide": work.width, "chain": work.length}
    figures = {}
    for name in work.workloads:
        await perform(system, name, max(sizes[name] // 10, 1), work.depth)
        seconds = [await perform(system, name, sizes[name], work.depth) for _ in range(work.repeats)]
        steps, median = sizes[name] * (work.depth if name == "many" else 1), statistics.median(seconds)
        figures[name] = {"steps_per_s": steps / median, "ms_per_step": 1000 * median / steps, "seconds": seconds}
    return figures


async def perform(system: System, name: str, size: int, depth: int) -> float:
    """Seconds from the first submit to the last result."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        began = time.perf_counter()
        if name == "wide":
            results, expected = [await system.wide(size)], [size * (size + 1) // 2]
        else:
            # Each run starts from another value, so that results which are mixed up do not pass.
            starts, steps = (list(range(size)), depth) if name == "many" else ([0], size)
            results, expected = await system.chains(starts, steps), [start + steps for start in starts]
        seconds = time.perf_counter() - began
    expect(name, results, expected)
    return seconds


def expect(name: str, given: Any, expected: Any) -> None:
    if given != expected:
        raise WrongResult(f"{name} gave {given!r:.200}, not {expected!r:.200}")
