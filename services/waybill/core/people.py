"""What a person answers, and what happens when nobody does."""

from typing import Any

from waybill.contracts.errors import Conflict, NotFound, Refused, nearest
from waybill.contracts.fields import duration_text
from waybill.contracts.limits import MAX_INLINE_BYTES, MAX_SUMMARY_CHARS
from waybill.contracts.receipt import State
from waybill.contracts.team import USER
from waybill.core import budgets, decisions, endings, exhaustion, failure, forms, journal, policy
from waybill.core.commands import Answer
from waybill.core.encoding import clean, shorten
from waybill.core.state import Step, task_id
from waybill.core.turn import Turn

MAX_ANSWER_BYTES = MAX_INLINE_BYTES // 2
_SYNONYMS = {"yes": "approve", "y": "approve", "true": "approve", "no": "deny", "n": "deny", "false": "deny"}


def answer(turn: Turn, command: Answer) -> None:
    root = turn.state.find(task_id(command.run_id)) if command.key else None
    if root and turn.state.call(root.run_id, f"answer:{command.key}"):
        return
    _answer(turn, command)
    if root:
        journal.write(turn, root, f"answer:{command.key}")


def _answer(turn: Turn, command: Answer) -> None:
    named = turn.state.find(task_id(command.run_id, command.step_id))
    if named is None:
        raise NotFound(f"run {command.run_id!r} has no step {command.step_id!r}")
    step, text = named, clean(command.text)
    while step.question is None and (inner := step.budget_question or step.awaits):
        step = turn.state.step(step.run_id, inner)
    word, _, rest = text.strip().partition(" ")
    word, rest = _SYNONYMS.get(word.lower(), word.lower()), rest.strip()
    if step.question is None or policy.is_halted(turn.state, step):
        if word == "approve" and _was_approved(named):
            return
        raise Conflict(f"{budgets.title(named)} of run {named.run_id} is {named.state}, and waits for no answer")
    if command.subject and not step.question["subject"].startswith(command.subject):
        raise Conflict(f"what {budgets.title(named)} asks has changed since it was shown; look at it again")
    if len(text.encode()) > MAX_ANSWER_BYTES:
        raise Refused(f"the answer is longer than {MAX_ANSWER_BYTES} bytes")

    if step.form and not (command.verdict and word == "deny"):
        if command.verdict:
            raise Refused(f"step {named.id} asks for a form, not an approval; use `waybill answer`")
        _answered(turn, step, forms.fill(step.form, text))
        return
    choices = [option.partition(" ")[0] for option in step.question["options"]] or ["deny"]
    if word not in choices:
        options = ", ".join(step.question["options"])
        raise Refused(f"{budgets.title(named)} takes {options}, not {word!r}{nearest(word, choices)}")
    _choose(turn, step, word, rest)


def _was_approved(step: Step) -> bool:
    if step.agent == USER:
        return not step.form and step.state in (State.DONE, State.VERIFIED)
    return step.approved is not None or any(item["by"] == USER and item["passed"] for item in step.evidence)


def _choose(turn: Turn, step: Step, word: str, rest: str) -> None:
    parent = turn.state.step(step.run_id, step.parent or "")
    if step.role == "decision":
        if why := decisions.objection(turn, parent, word, rest):
            raise Refused(why)
        _answered(turn, step, {"choice": word, "detail": rest})
    elif step.role == "budget":
        limits = budgets.limits_of(exhaustion.parse_limits(rest)) if word == "raise" else None
        _answered(turn, step, {"choice": word, "detail": rest})
        if limits:
            exhaustion.set_limits(turn, parent, parent.budget | limits)
        else:
            _give_up_on_budget(turn, parent)
    elif step.role == "check":
        _answered(turn, step, {"pass": word == "approve", "findings": [rest] if rest else []})
    elif word == "approve":
        _answered(turn, step, True, summary=shorten(rest, MAX_SUMMARY_CHARS) or None)
    else:
        _take_up(turn, step)
        failure.fail(turn, step, f"denied by the user{': ' if rest else ''}{rest}", decided=True)


def _take_up(turn: Turn, step: Step) -> None:
    facts = {"shown": step.question["subject"]} if step.question else None
    waits = endings.clear_waits(step)
    turn.answerers[step.task_id] = turn.asker or USER
    turn.record(step, "answered", State.ACKNOWLEDGED, by=USER, facts=facts, attempts=step.attempts + 1, **waits)
    turn.record(step, "answered", State.WORKING, by=USER)


def _answered(turn: Turn, step: Step, output: Any, **more: Any) -> None:
    _take_up(turn, step)
    endings.done(turn, step, by=USER, output={"data": output}, **more)


def _give_up_on_budget(turn: Turn, holder: Step) -> None:
    turn.record(holder, "gave_up", budget_question=None)
    failure.fail(turn, holder, f"the budget of {budgets.title(holder)} is exhausted", decided=True)


def give_up_waiting(turn: Turn, step: Step) -> None:
    """Silence never approves."""
    error = f"nobody answered within {duration_text(policy.timeout_seconds(turn.state, step))}"
    if step.form and step.use_defaults:
        turn.record(step, "defaulted", reason=error, output={"data": forms.fill(step.form, "")})
        endings.done(turn, step, summary=f"the defaults: {error}")
    elif turn.state.node(step).spec.fallback == "skip" and step.role != "budget":
        failure.skip(turn, step, error)
    else:
        failure.fail(turn, step, error, decided=True)
        if step.role == "budget":
            _give_up_on_budget(turn, turn.state.step(step.run_id, step.parent or ""))
