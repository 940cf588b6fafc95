"""A budget that has run out: a person raises it, or gives up."""

import re

from pydantic import ValidationError

from waybill.contracts.errors import Conflict, NotFound, Refused, nearest
from waybill.contracts.plan import Budget
from waybill.contracts.receipt import State
from waybill.contracts.team import USER
from waybill.core import budgets, endings
from waybill.core.commands import SetBudget
from waybill.core.questions import shown
from waybill.core.state import Step, task_id
from waybill.core.turn import Turn


def ask(turn: Turn, holder: Step, unit: str, need: float = 0) -> None:
    if holder.budget_question is None:
        spent, limit = round(budgets.used(turn, holder, unit), 4), holder.budget[unit]
        lack = f", and the next step needs {need:.10g}" if round(need, 6) else ""
        text = (
            f"The {unit} budget of {budgets.title(holder)} is exhausted: {spent:.10g} of {limit:.10g} is used{lack}. "
            "Finished work is kept."
        )
        question_id = holder.helper_id(holder.helpers + 1)
        turn.record(holder, "exhausted", facts={"unit": unit}, helpers=holder.helpers + 1, budget_question=question_id)
        asked = {"data": {"text": text, "options": [f"raise {unit}=LIMIT", "abort"], "unit": unit}}
        turn.advance(turn.create(holder, question_id, role="budget", node=holder.node, agent=USER, input=asked))


def open_question(turn: Turn, holder: Step) -> Step | None:
    return turn.state.step(holder.run_id, holder.budget_question) if holder.budget_question else None


def withdraw(turn: Turn, holder: Step, question: Step | None) -> None:
    if question and not holder.closed and holder.stopping is None:
        turn.record(holder, "unexhausted", budget_question=None)
        if not question.closed:
            endings.stop(turn, question, State.CANCELLED, reason="the budget has room again")


def on_line_moving(turn: Turn, line: str) -> None:
    """No step stands exhausted in this line, so a question about it is moot."""
    unit, _, task = line.partition(":")
    holder = turn.state.find(task) if task and unit in budgets.UNITS else None
    # Another driver's steps are not in this one's lines, so to it their line always looks empty.
    is_own = holder is not None and turn.state.runs[holder.run_id].driver == turn.state.driver
    question = open_question(turn, holder) if holder and is_own else None
    if holder and question and shown(question)["unit"] == unit:
        is_held_back = holder.state == State.DONE and budgets.overspent(holder)
        withdraw(turn, holder, None if is_held_back else question)


def parse_limits(text: str) -> Budget:
    """From `cost_usd=5 timeout=1h`."""
    pairs = dict(re.findall(r"(\w+)\s*=\s*(\S+)", text))
    if not pairs or len(pairs) != text.count("="):
        raise Refused(f"write the new limits like `cost_usd=5 timeout=1h`, not {text!r}")
    for unit in pairs.keys() - budgets.UNITS:
        raise Refused(f"a budget has no {unit!r}{nearest(unit, budgets.UNITS)}")
    try:
        return Budget.model_validate(pairs)
    except ValidationError as error:
        first = error.errors()[0]
        raise Refused(f"{first['loc'][0]}={first['input']}: {first['msg']}") from None


def set_budget(turn: Turn, command: SetBudget) -> None:
    holder = turn.state.find(task_id(command.run_id, command.step_id))
    if holder is None:
        raise NotFound(f"there is no {task_id(command.run_id, command.step_id).rstrip('/')!r}")
    if holder.closed:
        raise Conflict(f"{budgets.title(holder)} has ended; `waybill retry` opens it again, and then it can be raised")
    set_limits(turn, holder, holder.budget | budgets.limits_of(command.limits))


def set_limits(turn: Turn, holder: Step, limits: dict[str, float]) -> None:
    question = open_question(turn, holder)
    # The timer has a driver look at the lines again, and keeps the run from seeming blocked until then.
    wake_at = turn.now if holder.wake_at is None and holder.lane in (None, "queued") else holder.wake_at
    budgets.look_again(turn, holder)  # before a unit that is dropped is forgotten
    turn.record(holder, "budget_set", by=USER, budget=limits, wake_at=wake_at)
    withdraw(turn, holder, question)
