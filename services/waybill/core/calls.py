"""Calls from an open attempt. A repeat finds its own line in the journal, and gets the same answer."""

from waybill.contracts.calls import (
    BeginEffect,
    CallAnswer,
    Delegate,
    EndEffect,
    LoadCheckpoint,
    SaveCheckpoint,
    TaskResult,
)
from waybill.contracts.envelope import CallRequest
from waybill.contracts.limits import MAX_DELEGATED_STEPS, MAX_DELEGATION_DEPTH
from waybill.contracts.receipt import State
from waybill.core import effects, endings, journal, mail, policy, stopping
from waybill.core.lifecycle import PEOPLE
from waybill.core.state import Step
from waybill.core.turn import Turn


def on_call(turn: Turn, step: Step, request: CallRequest) -> None:
    call, number = request.body.call, request.body.number
    answer: CallAnswer | None = None  # None where the call ends the attempt
    if policy.is_halted(turn.state, step):
        stopping.cancel(turn, step)
    elif isinstance(call, BeginEffect):
        answer = effects.begin(turn, step, call, number)
    elif isinstance(call, EndEffect):
        answer = effects.end(turn, step, call, number)
    elif isinstance(call, Delegate):
        answer = _delegate(turn, step, call)
    else:
        answer = _checkpoint(turn, step, call, number)
    if answer is not None:
        mail.reply_result(turn, request, answer)


def _own_key(kind: str, step: Step, key: str) -> str:
    # After a hand-off, the next agent does not read the first one's notes.
    return f"{kind}:{step.id}/{step.agent}/{key}"


def _checkpoint(turn: Turn, step: Step, call: SaveCheckpoint | LoadCheckpoint, number: int) -> CallAnswer:
    key = _own_key("checkpoint", step, call.key)
    record = turn.state.call(step.run_id, key)
    if isinstance(call, LoadCheckpoint):
        return CallAnswer(outcome="recorded", value=record.value) if record else CallAnswer(outcome="absent")
    if record is None or (record.epoch, record.number) < (step.epoch, number):
        journal.write(turn, step, key, by=step.actor, number=number, value=call.value)
    return CallAnswer(outcome="recorded")


def _delegate(turn: Turn, step: Step, call: Delegate) -> CallAnswer | None:
    key = _own_key("delegate", step, call.key)
    if record := turn.state.call(step.run_id, key):
        results = [
            TaskResult(output=child.output)
            if child.state == State.DONE
            else TaskResult(error=child.error or child.state)
            for child in turn.state.several(step.run_id, record.children)
        ]
        return CallAnswer(outcome="recorded", results=results)
    if why := _may_not_delegate(turn, step, call):
        return CallAnswer(outcome="refused", error=why)

    children = [step.helper_id(step.helpers + number) for number in range(1, len(call.tasks) + 1)]
    journal.write(turn, step, key, by=step.actor, children=children)
    endings.take_back(turn, step, "suspended", charged=step.charged - 1)
    reason = f"waits for the work that it delegated to {', '.join(sorted({task.agent for task in call.tasks}))}"
    turn.record(step, "delegated", State.BLOCKED, helpers=step.helpers + len(children), reason=reason)
    for child_id, task in zip(children, call.tasks, strict=True):
        fields = {"node": step.node, "agent": task.agent, "input": task.input, "unsafe": step.unsafe}
        turn.advance(turn.create(step, child_id, role="delegate", **fields))
    return None


def _may_not_delegate(turn: Turn, step: Step, call: Delegate) -> str | None:
    state, team = turn.state, turn.team
    if sum(holder.role == "delegate" for holder in state.lineage(step)) >= MAX_DELEGATION_DEPTH:
        return f"delegation is {MAX_DELEGATION_DEPTH} deep, which is the limit"
    if state.runs[step.run_id].delegated + len(call.tasks) > MAX_DELEGATED_STEPS:
        return f"the run would have more than {MAX_DELEGATED_STEPS} delegated steps, which is the limit"
    reasons = (
        policy.outranks(team, task.agent, step.agent) for task in call.tasks if team and task.agent not in PEOPLE
    )
    return next(filter(None, reasons), None)
