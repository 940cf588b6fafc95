"""An effect happens once, or a person is asked. Its intent is journalled before the action, and its result after."""

from typing import Any

from waybill.contracts.calls import BeginEffect, CallAnswer, Compensation, EndEffect
from waybill.core import endings, failure, gaps, journal, policy
from waybill.core.scope import NULL
from waybill.core.state import CallRecord, Step, task_id
from waybill.core.turn import Turn


def begin(
    turn: Turn, step: Step, call: BeginEffect, number: int, used: dict[str, float], repeat: bool
) -> CallAnswer | None:
    key = journal.effect_key(call.key, call.shared)
    record = turn.state.call(step.run_id, key)
    if record and record.state == "done":
        return CallAnswer(outcome="recorded", value=record.value)
    if record and record.epoch == step.epoch and record.number >= number:
        # A repeat of the call that made this intent; or an older call, which nobody awaits or must ask again.
        return CallAnswer(outcome="go" if (record.state, record.number) == ("intended", number) else "busy")
    if repeat:  # its caller may have had another answer already, and would never learn of an intent made for it
        return CallAnswer(outcome="busy")
    helper = call.compensation.agent if call.compensation else None
    if helper and turn.team and (why := policy.outranks(turn.team, helper, step.agent)):
        return CallAnswer(outcome="refused", error=f"the compensation was refused: {why}")
    if not call.idempotent and gaps.may_hide(turn, step, record):
        undo = _compensation(step, call.compensation)
        journal.write(turn, step, key, state="unknown", epoch=gaps.NO_EPOCH, compensation=undo)
        record = turn.state.call(step.run_id, key)
    if record and record.state in ("intended", "unknown"):
        maker = turn.state.find(task_id(record.run_id, record.step_id))
        is_open = maker is not None and maker.lane == "owned" and maker.epoch == record.epoch
        if record.state == "intended" and is_open and maker is not step:  # an attempt must not wait for itself
            return CallAnswer(outcome="busy")
        is_gone = maker is not None and not is_open and str(record.epoch) not in maker.unheard
        has_stopped = (record.state == "unknown" or is_gone) and record.epoch != gaps.NO_EPOCH
        # Finding nothing proves nothing unless the maker had stopped before the look-up began, so the stamp says both.
        stamp = 2 * record.stamp + has_stopped
        if call.can_look_up and call.not_found != stamp:
            return CallAnswer(outcome="look_up", stamp=stamp)
        if not (call.idempotent or (call.can_look_up and has_stopped)):
            _ask(turn, step, record, used, looked=call.can_look_up)
            return None
    line = {"idempotent": call.idempotent, "compensation": _compensation(step, call.compensation)}
    journal.write(turn, step, key, by=step.actor, state="intended", number=number, **line)
    return CallAnswer(outcome="go")


def end(turn: Turn, step: Step, call: EndEffect, number: int) -> CallAnswer:
    key = journal.effect_key(call.key, call.shared)
    record = turn.state.call(step.run_id, key)
    if record is None:
        return CallAnswer(outcome="refused", error=f"effect {call.key!r} was never begun")
    is_open = record.state in ("intended", "unknown")
    is_own = record.epoch == step.epoch and record.state == "intended" and record.number < number
    if is_open and call.outcome == "done":
        compensation = record.compensation or _compensation(step, call.compensation)
        line: dict[str, Any] = {"value": call.value or NULL, "idempotent": record.idempotent, "number": number}
        journal.write_effect_done(turn, step, key, by=step.actor, compensation=compensation, **line)
    elif is_own:
        line = {"idempotent": record.idempotent, "compensation": record.compensation, "number": number}
        journal.write(turn, step, key, by=step.actor, state=call.outcome, **line)
    return CallAnswer(outcome="recorded")


def _compensation(step: Step, given: Compensation | None) -> dict[str, Any] | None:
    if given is None:
        return None
    # An agent may name its own code, never another agent's.
    return {"agent": given.agent} if given.agent else {"agent": step.agent, "function": given.function}


def _ask(turn: Turn, step: Step, record: CallRecord, used: dict[str, float], *, looked: bool) -> None:
    name = journal.effect_name(record.key)
    error = f"effect {name!r} was begun by {task_id(record.run_id, record.step_id)}, and its outcome is unknown"
    if record.epoch == gaps.NO_EPOCH:
        error = f"effect {name!r} may have been made after the backup from which the ledger was restored"
    found = " A look-up found nothing, but the process that began it may still be running." if looked else ""
    text = f"The {error}.{found} Answer `done` with its result if it happened, or `retry` if it surely did not."
    endings.take_back(turn, step, "suspended", used=used, charged=step.charged - 1)
    failure.escalate(turn, step, error, text, to_person=True, effect=record.key, effect_stamp=record.stamp)
