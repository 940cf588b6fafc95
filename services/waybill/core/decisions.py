"""What a person or a deciding agent chose for a step that could not go on."""

from typing import Any

from pydantic_core import from_json

from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_SUMMARY_CHARS
from waybill.contracts.receipt import Finding, State
from waybill.contracts.team import BUILT_IN_AGENTS, COMMANDER, USER
from waybill.core import commanding, endings, failure, journal, policy, questions, reuse, review
from waybill.core.encoding import encode, shorten
from waybill.core.state import Step
from waybill.core.turn import Turn


def objection(turn: Turn, step: Step, choice: str, detail: str) -> str | None:
    if choice != "reassign":
        return None
    if not detail or detail in BUILT_IN_AGENTS:
        return "`reassign` takes the name of one of the team's agents"
    if policy.is_checker(turn.state, step, detail):
        return f"step {step.id} cannot be reassigned to {detail!r}, who checks it"
    why = turn.team and policy.unfit(turn.team, detail, policy.requires(turn.state, step))
    return f"step {step.id} cannot be reassigned: {why}" if why else None


def carry_out(turn: Turn, step: Step, decision: Step) -> None:
    choice, detail = said(decision)
    if decision.agent != USER:
        if choice == "ask":
            text = f"Step {step.id} failed: {step.error}\n{decision.agent} asks: {shorten(detail, MAX_SUMMARY_CHARS)}"
            failure.escalate(turn, step, step.error or "", text, to_person=True)
            return
        options: list[str] = questions.shown(decision)["options"]
        if choice not in [option.partition(" ")[0] for option in options] or objection(turn, step, choice, detail):
            why = decision.error or f"it answered {shorten(f'{choice} {detail}'.strip(), 80)!r}"
            text = f"Step {step.id} failed: {step.error}\n{decision.agent} made no decision: {why}"
            failure.escalate(turn, step, step.error or "", text, to_person=True)
            return
        if decision.agent == COMMANDER and (too_far := commanding.overreach(turn.team, step, choice, detail)):
            text = f"Step {step.id} failed: {step.error}\nThe commander would {choice} it, but {too_far}."
            failure.escalate(turn, step, step.error or "", text, to_person=True)
            return
        if step.unsafe and choice in ("retry", "reassign"):
            text = f"Step {step.id} is not safe to repeat, and {decision.agent} would {choice} it: {step.error}"
            failure.escalate(turn, step, step.error or "", text, to_person=True)
            return
    if choice == "skip" or decision.state == State.SKIPPED:
        failure.skip(turn, step, step.error)
    elif choice == "replan":
        turn.to_revise[step.task_id] = step
    elif choice == "accept":
        why = f"accepted by {decision.agent}, though its check failed"
        turn.record(step, "waived", State.DONE, awaits=None, reason=why)
        turn.advance(step)
    elif choice in ("retry", "reassign", "done"):
        _try_again(turn, step, decision, choice, detail)
    else:
        endings.stop(turn, step, State.FAILED, error="; ".join(filter(None, [step.error, decision.error])))


def said(decision: Step) -> tuple[str, str]:
    """An agent may answer as a person types, or with `choice` and `detail`."""
    data = dict(decision.output or {}).get("data")
    if isinstance(data, dict):
        return str(data.get("choice")).lower(), str(data.get("detail") or "")
    choice, _, detail = (data if isinstance(data, str) else "").strip().partition(" ")
    return choice.lower(), detail.strip()


def _try_again(turn: Turn, step: Step, decision: Step, choice: str, detail: str) -> None:
    if decision.effect:
        _settle_effect(turn, step, decision, choice, detail)
    fresh: dict[str, Any] = {"charged": 0, "rejections": 0, "handoffs": 0, "pauses": 0, "evidence": [], "output": None}
    if not decision.effect:
        fresh["retried_at"] = decision.position
    if step.evidence and step.output and step.agent:
        advice = [Finding(problem=shorten(detail, MAX_SUMMARY_CHARS), evidence=None, blocking=True)]
        fresh["review"] = review.next_round(step, advice if detail and choice == "retry" else [])
    if choice == "reassign":
        fresh |= {"agent": detail, "origin": reuse.fingerprint(step) if step.input else None}
    failure.requeue(turn, step, "retry", **fresh)


def _settle_effect(turn: Turn, step: Step, decision: Step, choice: str, detail: str) -> None:
    assert decision.effect is not None
    record = turn.state.call(step.run_id, decision.effect)
    if record is None or record.stamp != decision.effect_stamp:
        return  # the person was asked about an intent that has since been settled
    by = turn.answerers.get(decision.task_id, USER)
    if choice == "retry":
        journal.write(turn, step, record.key, by=by, state="absent")
        return
    try:
        result = from_json(encode(from_json(detail or "null")))
    except (ValueError, StepError):
        result = detail
    journal.write_effect_done(turn, step, record.key, by=by, value={"data": result}, compensation=record.compensation)
