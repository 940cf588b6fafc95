"""One budget: a step draws on its own and on each ancestor's, and reserves before it spends."""

from datetime import datetime

from waybill.contracts.plan import Budget
from waybill.contracts.receipt import RunState
from waybill.contracts.team import MERGE
from waybill.core.admission import Admission, Obstacle
from waybill.core.slice import Slice
from waybill.core.state import Step
from waybill.core.turn import Turn

SPENT_UNITS = ("cost_usd", "tokens", "calls")
UNITS = tuple(Budget.model_fields)
_ROUNDING = 1e-9
_RECEIPT_SECONDS = 0.001  # what a receipt's time may have lost to rounding


def limits_of(budget: Budget | None, concurrency: int | None = None) -> dict[str, float]:
    limits = budget.model_dump(exclude_none=True) if budget else {}
    if concurrency:
        limits["concurrency"] = min(concurrency, limits.get("concurrency", concurrency))
    return limits


def hold_name(unit: str, holder: Step) -> str:
    return f"{unit}:{holder.task_id}"


def title(holder: Step) -> str:
    return f"step {holder.id}" if holder.id else "the run"


def holders_of(state: Slice, step: Step) -> list[Step]:
    """A check or a decision must be able to run after its step has used all that it had; so must a compensation."""
    if step.role == "compensation" or step.agent == MERGE:  # which spends nothing
        return []
    exempt = step.parent if step.role in ("check", "decision") else None
    return [holder for holder in state.lineage(step) if holder.budget and holder.id != exempt]


def used(turn: Turn, holder: Step, unit: str) -> float:
    if unit != "timeout":
        return holder.usage.get(unit, 0)
    started = holder.clock_started
    return 0.0 if started is None else run_clock(turn, holder) - started


def run_clock(turn: Turn, step: Step) -> float:
    """A wait is added to `waited` only by the receipt that follows it, so until then the clock is held here."""
    run = turn.state.runs[step.run_id]
    if run.state == RunState.RUNNING:
        return turn.now - run.waited
    return min(turn.now, datetime.fromisoformat(run.updated_at).timestamp() + _RECEIPT_SECONDS) - run.waited


def left(turn: Turn, holder: Step, unit: str) -> float:
    return round(holder.budget[unit] - used(turn, holder, unit), 9)


def overspent(holder: Step) -> str | None:
    return next((unit for unit in SPENT_UNITS if holder.usage.get(unit, 0) > holder.budget.get(unit, 1e300)), None)


def exhaustion(holder: Step, unit: str) -> Obstacle:
    reason = f"waits for the {unit} budget of {title(holder)} to be raised"
    return Obstacle(hold_name(unit, holder), reason, exhausted=holder)


def take(turn: Turn, step: Step, admission: Admission) -> Obstacle | None:
    holders = holders_of(turn.state, step)
    for holder in holders:
        if "timeout" in holder.budget:
            admission.seconds_left = min(admission.seconds_left, left(turn, holder, "timeout"))
            if admission.seconds_left <= 0:
                return exhaustion(holder, "timeout")
            if holder.clock_started is None:
                admission.clocks_to_start.append(holder)
        if "steps" in holder.budget and not step.dispatch:
            if left(turn, holder, "steps") < 1:
                return exhaustion(holder, "steps")
            admission.counts_as_step = True
        if most := holder.budget.get("concurrency"):
            name = hold_name("concurrency", holder)
            if turn.state.in_use(name) >= most:
                return Obstacle(name, f"waits for another step to end: {title(holder)} runs {most:g} at once")
            admission.holds[name] = 1
    for unit in SPENT_UNITS if holders else ():
        limited = [holder for holder in holders if unit in holder.budget]
        if limited and (obstacle := _reserve(turn, step, unit, limited, admission)):
            return obstacle
    return None


def _reserve(turn: Turn, step: Step, unit: str, holders: list[Step], admission: Admission) -> Obstacle | None:
    least = step.wants.get(unit, 0)
    # A budget of its own is reserved whole.
    own = left(turn, step, unit) if unit in step.budget else None
    amount = float("inf")
    for holder in holders:
        remaining, held = left(turn, holder, unit), turn.state.in_use(hold_name(unit, holder))
        # Without a budget of its own, it may well use as much as its dearest neighbour did.
        need = max(least, own if own is not None else min(holder.peak.get(unit, 0), remaining), _ROUNDING)
        if need > remaining - held + _ROUNDING / 2:
            if held:
                return Obstacle(hold_name(unit, holder), f"waits for {unit} that running steps of {title(holder)} hold")
            return exhaustion(holder, unit)._replace(need=need)
        amount = min(amount, need if own is not None else max(need, share(turn, step, remaining - held)))
    admission.allowance[unit] = amount = round(amount, 9)
    admission.holds |= {hold_name(unit, holder): amount for holder in holders}
    return None


def share(turn: Turn, step: Step, free: float) -> float:
    """Some is always left for the others, so that reserving never makes the plan serial."""
    return free / (turn.state.runs[step.run_id].moving + 1)


def lapsed(turn: Turn, step: Step) -> tuple[bool, float]:
    """For a mailed request: whether a budget has run out since it was sent, and the seconds that are left."""
    holders = holders_of(turn.state, step)
    seconds = min((left(turn, each, "timeout") for each in holders if "timeout" in each.budget), default=float("inf"))
    spent = any(
        left(turn, holder, unit) + _ROUNDING < amount
        for holder in holders
        for unit, amount in step.allowance.items()
        if unit in holder.budget
    )
    return spent or seconds <= 0, seconds


def extend(turn: Turn, step: Step, wanted: dict[str, float]) -> tuple[bool, dict[str, float], dict[str, float]]:
    """For a running attempt: whether the totals that it wants fit, and its allowance and holds with them."""
    fits, allowance, holds = True, dict(step.allowance), dict(step.holds)
    holders = holders_of(turn.state, step)
    for unit, had in step.allowance.items():
        names = {hold_name(unit, holder): holder for holder in holders if unit in holder.budget}
        if names and (more := wanted.get(unit, 0) - had) > _ROUNDING:
            free = min(left(turn, holder, unit) - turn.state.in_use(name) for name, holder in names.items()) - more
            fits &= free > -_ROUNDING
            allowance[unit] = round(wanted[unit] + share(turn, step, max(free, 0)), 9)
            holds |= dict.fromkeys(names, allowance[unit])
    return fits, allowance, holds


def look_again(turn: Turn, step: Step) -> None:
    """After a refund or a raise, steps that waited for these budgets may fit."""
    for holder in turn.state.lineage(step):
        turn.to_dispatch.update((hold_name(unit, holder), None) for unit in holder.budget)
