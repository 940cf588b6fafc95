"""Usage and limits, as they are printed."""

from collections import Counter
from collections.abc import Iterator, Mapping

from waybill.cli.text import columns
from waybill.contracts.receipt import State
from waybill.operations.results import RunResult, StepResult
from waybill.operations.waits import some_of

Holder = RunResult | StepResult
MOST_NAMED = 20


def _lines(holder: Holder) -> Iterator[tuple[str, str | None, str | None]]:
    for unit in holder.budget | holder.usage:
        line = holder.budget.get(unit)
        used, limit = (line.used, line.limit) if line else (holder.usage[unit], None)
        yield unit, _amount(unit, used), _amount(unit, limit)


def _amount(unit: str, amount: float | None) -> str | None:
    return None if amount is None else f"{amount:,.10g}{' s' * (unit == 'timeout')}"


def spending(holder: Holder) -> str:
    return ", ".join(
        f"{unit} {used} of {limit}" if used and limit else f"{unit} {used or f'at most {limit}'}"
        for unit, used, limit in _lines(holder)
    )


def budget_table(holders: Mapping[str, Holder]) -> str:
    rows = [(name or "(run)", *line) for name, holder in holders.items() for line in _lines(holder)]
    return columns([("OF", "UNIT", "USED", "LIMIT"), *rows]) if rows else "no limit is set, and no usage was reported"


def shortfall(result: RunResult) -> Iterator[str]:
    """What is done and what is missing, if a budget is exhausted. It needs the run's steps."""
    if not any(question.kind == "budget" for question in result.questions):
        return
    steps = {step_id: step for step_id, step in (result.steps or {}).items() if step.state != State.SUPERSEDED}
    parts = Counter(step.parent for step in steps.values())
    finished = Counter(step.parent for step in steps.values() if step.final)
    top = {step_id: step for step_id, step in steps.items() if step.parent is None}
    done = [name for name, step in top.items() if step.final and step.state in (State.DONE, State.VERIFIED)]
    missing = [
        name + (f" ({parts[name] - finished[name]:,} of its {parts[name]:,})" if parts[name] > finished[name] else "")
        for name, step in top.items()
        if not step.final
    ]
    yield f"done: {some_of(done, MOST_NAMED) or 'no step'}"
    yield f"missing: {some_of(missing, MOST_NAMED) or 'no step, but more was used than the budget allows'}"
