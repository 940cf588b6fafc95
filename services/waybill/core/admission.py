"""What a step may take with it to a worker, or else what stands in its way."""

from dataclasses import dataclass, field
from typing import NamedTuple

from waybill.core.state import Step


@dataclass
class Admission:
    holds: dict[str, float] = field(default_factory=dict)
    allowance: dict[str, float] = field(default_factory=dict)
    seconds_left: float = float("inf")
    counts_as_step: bool = False
    clocks_to_start: list[Step] = field(default_factory=list)


class Obstacle(NamedTuple):
    line: str  # the hold that the step waits for
    reason: str
    until: float | None = None  # where time alone removes it
    exhausted: Step | None = None  # whose budget must be raised
    need: float = 0  # of that budget, to start
    before: dict[str, float] = {}  # free holds that come before it, in the one order that all steps take them
