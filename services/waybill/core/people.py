"""Steps that a person answers: approvals, and decisions about a step that cannot go on."""

from typing import Any

from pydantic_core import from_json

from waybill.contracts.errors import Conflict, NotFound, Refused, StepError, nearest
from waybill.contracts.limits import MAX_ERROR_CHARS, MAX_INLINE_BYTES
from waybill.contracts.receipt import State
from waybill.contracts.team import BUILT_IN_AGENTS, USER
from waybill.core import endings, failure, journal, policy
from waybill.core.commands import Answer
from waybill.core.encoding import encode, shorten
from waybill.core.state import Step, task_id
from waybill.core.turn import Turn

_SYNONYMS = {"yes": "approve", "y": "approve", "true": "approve", "no": "deny", "n": "deny", "false": "deny"}


def ask_approval(turn: Turn, step: Step, **changes: Any) -> None:
    shown = (changes.get("input") or step.input or {}).get("data", "(a large input: see `waybill status --json`)")
    text = shown if isinstance(shown, str) else "Approve?" if shown is None else encode(shown).decode()
    lead = f"Does the output of {step.parent} pass? " if step.role == "check" else ""
    failure.ask(turn, step, {"text": shorten(lead + text, MAX_ERROR_CHARS), "options": ["approve", "deny"]}, **changes)


def answer(turn: Turn, command: Answer) -> None:
    named = turn.state.find(task_id(command.run_id, command.step_id))
    if named is None or named.role == "run":
        raise NotFound(f"run {command.run_id!r} has no step {command.step_id!r}")
    step = named
    while step.question is None and step.awaits:
        step = turn.state.step(step.run_id, step.awaits)
    word, _, rest = command.text.strip().partition(" ")
    word, rest = _SYNONYMS.get(word.lower(), word.lower()), rest.strip()
    if step.question is None or policy.is_halted(turn.state, step):
        if step.agent == USER and word == "approve" and step.state in (State.DONE, State.VERIFIED):
            return
        raise Conflict(f"step {named.id} of run {named.run_id} is {named.state}, and waits for no answer")
    choices = [option.partition(" ")[0] for option in step.question["options"]]
    if word not in choices:
        raise Refused(
            f"step {named.id} takes {', '.join(step.question['options'])}, not {word!r}{nearest(word, choices)}"
        )
    if len(rest.encode()) > MAX_INLINE_BYTES // 2:
        raise Refused(f"the answer is longer than {MAX_INLINE_BYTES // 2} bytes")
    if word == "reassign":
        _check_reassignment(turn, turn.state.step(step.run_id, step.parent or ""), rest)

    turn.record(step, "answered", State.ACKNOWLEDGED, by=USER, attempts=step.attempts + 1, **endings.clear_waits(step))
    turn.record(step, "answered", State.WORKING, by=USER)
    if step.role == "decision":
        endings.done(turn, step, by=USER, output={"data": {"choice": word, "detail": rest}})
    elif step.role == "check":
        endings.done(turn, step, by=USER, output={"data": {"pass": word == "approve", "findings": [rest] * bool(rest)}})
    elif word == "approve":
        endings.done(turn, step, by=USER, output={"data": True}, summary=rest or None)
    else:
        failure.fail(turn, step, f"denied by the user{': ' if rest else ''}{rest}", decided=True)


def _check_reassignment(turn: Turn, step: Step, agent: str) -> None:
    if not agent or agent in BUILT_IN_AGENTS:
        raise Refused("`reassign` takes the name of one of the team's agents")
    if turn.team and (why := policy.unfit(turn.team, agent, policy.requires(turn.state, step))):
        raise Refused(f"step {step.id} cannot be reassigned: {why}")


def give_up_waiting(turn: Turn, step: Step) -> None:
    seconds = policy.timeout_seconds(turn.state, step)
    failure.fail(turn, step, f"nobody answered within {seconds:g} s", decided=True)


def carry_out(turn: Turn, step: Step, decision: Step) -> None:
    """Do what was decided about a blocked step."""
    said: dict[str, str] = decision.output["data"] if decision.output else {}  # type: ignore[typeddict-item]
    choice, detail = said.get("choice", "abort"), said.get("detail", "")
    if choice == "abort":
        endings.stop(turn, step, State.FAILED, error="; ".join(filter(None, [step.error, decision.error])))
        return
    if choice == "skip":
        failure.skip(turn, step, step.error)
        return
    if decision.effect:
        _settle_effect(turn, step, decision, choice, detail)
    fresh: dict[str, Any] = {"charged": 0, "rejections": 0, "handoffs": 0, "evidence": [], "output": None}
    failure.requeue(turn, step, "retry", agent=detail if choice == "reassign" else step.agent, **fresh)


def _settle_effect(turn: Turn, step: Step, decision: Step, choice: str, detail: str) -> None:
    assert decision.effect is not None
    record = turn.state.call(step.run_id, decision.effect)
    if record is None or record.stamp != decision.effect_stamp:
        return  # the person was asked about an intent that has since been settled
    if choice == "retry":
        journal.write(turn, step, record.key, by=USER, state="absent")
        return
    try:
        result = from_json(encode(from_json(detail or "null")))
    except (ValueError, StepError):
        result = detail
    journal.write_effect_done(turn, step, record.key, by=USER, value={"data": result}, compensation=record.compensation)
