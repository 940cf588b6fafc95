"""Queued steps stand in lines, and move to the line of whatever they find in their way."""

from typing import Any

from waybill.contracts.limits import MAILBOX_WINDOW
from waybill.core.admission import Obstacle
from waybill.core.slice import Missing, Need
from waybill.core.state import SCOPE, WANTED, Step
from waybill.core.turn import Turn

_KINDS = ("gate", "agent", "key")  # from wide to narrow; a run's own budgets are narrower still


def first_in(turn: Turn, line: str) -> Step | None:
    steps, backlog = turn.state.steps, turn.state.backlog(line)
    while True:
        if backlog.needs_page:
            raise Missing(Need("backlog", line))
        if backlog.first is None:
            return None
        rank, task = backlog.first
        if task not in steps:
            raise Missing(*(Need("step", task) for task in backlog.upcoming(MAILBOX_WINDOW) if task not in steps))
        step = steps[task]
        if step is not None and (step.lane, step.rank, step.waits_in) == ("queued", rank, line):
            return step
        backlog.pop()


def in_order(turn: Turn) -> list[str]:
    """Those who wait for a hold go by rank, and before newcomers, which are still in their agent's line."""
    ranks: dict[str, tuple[bool, int]] = {}
    needs: list[Need] = []
    for line in turn.to_dispatch:
        try:
            first = first_in(turn, line) if ":" in line else None
        except Missing as missing:
            needs += missing.needs
        else:
            ranks[line] = (first is None, first.rank if first else 0)
    if needs:
        raise Missing(*needs)
    return sorted(ranks, key=ranks.__getitem__)


def move(turn: Turn, step: Step, obstacle: Obstacle) -> bool:
    """Whether those behind the step may follow it now.

    Two holds that are taken by turns would pass a whole backlog to and fro. So a step that returns to a wider line
    goes alone, as a scout, and its old line is looked at again when it moves on.
    """
    old, new = step.waits_in, obstacle.line
    if new.startswith((SCOPE, WANTED)):
        # Never as a scout: the scope's holder may stand in the line that it leaves.
        turn.record(step, "held", line=new, reason=obstacle.reason, holds=obstacle.before)
        return True
    is_return = new in step.passed
    # Steps that keep holds stand in these lines, and a scout must never wait for one that it left behind.
    may_keep = {old.partition(":")[0], new.partition(":")[0]} <= {"agent", "key"}
    is_scout = (
        is_return and not may_keep and not old.startswith((SCOPE, WANTED)) and _narrowness(new) < _narrowness(old)
    )
    changes: dict[str, Any] = {} if is_return else {"passed": [*step.passed, new]}
    if is_scout:
        changes["scout_for"] = old
    # Having been passed over, it keeps what it has found free, or steps that need one key each could starve it.
    if (kept := step.scopes | (obstacle.before if is_return else {})) != step.holds:
        changes["holds"] = kept
    turn.record(step, "held", line=None if new == step.agent else new, reason=obstacle.reason or None, **changes)
    return not is_scout


def _narrowness(line: str) -> tuple[int, int, str]:
    kind, is_hold, _ = line.partition(":")
    return (-1 if not is_hold else _KINDS.index(kind) if kind in _KINDS else len(_KINDS)), len(line), line
