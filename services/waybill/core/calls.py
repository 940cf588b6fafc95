"""Calls from an open attempt. A repeat finds its own line in the journal, and gets the same answer."""

from typing import Any

from waybill.contracts.calls import (
    BeginEffect,
    CallAnswer,
    Delegate,
    EndEffect,
    LoadCheckpoint,
    LoadSession,
    Locate,
    Reserve,
    SaveCheckpoint,
    SaveSession,
    TaskResult,
)
from waybill.contracts.envelope import CallRequest
from waybill.contracts.limits import MAX_DELEGATED_STEPS, MAX_DELEGATION_DEPTH
from waybill.contracts.receipt import State
from waybill.contracts.team import EDIT
from waybill.core import (
    budgets,
    effects,
    endings,
    failure,
    forms,
    heads,
    journal,
    mail,
    policy,
    reuse,
    sessions,
    stopping,
)
from waybill.core.state import Step
from waybill.core.step_rules import form_faults
from waybill.core.turn import Turn


def on_call(turn: Turn, step: Step, request: CallRequest, repeat: bool, objection: str | None) -> None:
    call, number, used = request.body.call, request.body.number, request.body.usage
    answer: CallAnswer | None = None  # None where the call ends the attempt
    if policy.is_halted(turn.state, step):
        stopping.cancel(turn, step)
    elif objection:
        answer = CallAnswer(outcome="refused", error=objection)
    elif isinstance(call, Locate):
        answer = CallAnswer(outcome="located")  # the orchestrator that sends it adds its address
    elif isinstance(call, BeginEffect):
        answer = effects.begin(turn, step, call, number, used, repeat)
    elif isinstance(call, EndEffect):
        answer = effects.end(turn, step, call, number)
    elif isinstance(call, Delegate):
        answer = _delegate(turn, step, call, used)
    elif isinstance(call, SaveSession | LoadSession):
        answer = sessions.on_call(turn, step, call, number)
    elif isinstance(call, Reserve):
        answer = _reserve(turn, step, call, used)
    else:
        answer = _checkpoint(turn, step, call, number)
    if answer is not None:
        mail.reply_result(turn, request, answer)


def _own_key(kind: str, step: Step, key: str) -> str:
    # A new plan version, review round or agent does not read the earlier one's notes.
    return f"{kind}:{step.id}/{step.generation}.{step.review['round'] if step.review else 1}/{step.agent}/{key}"


def _reserve(turn: Turn, step: Step, call: Reserve, used: dict[str, float]) -> CallAnswer | None:
    wanted = {unit: used.get(unit, 0) + call.more.get(unit, 0) for unit in step.allowance}
    fits, allowance, holds = budgets.extend(turn, step, wanted)
    if call.more and not fits:
        endings.take_back(turn, step, "suspended", used=used, charged=step.charged - 1, wants=call.more)
        failure.retry(turn, step, "its budget had no room for what it asked", cut_short=True)
        return None
    if fits and allowance != step.allowance:
        turn.record(step, "reserved", by=step.actor, allowance=allowance, holds=holds)
    return CallAnswer(outcome="go", allowance=allowance) if fits else CallAnswer(outcome="refused", error="exhausted")


def _checkpoint(turn: Turn, step: Step, call: SaveCheckpoint | LoadCheckpoint, number: int) -> CallAnswer:
    key = _own_key("checkpoint", step, call.key)
    record = turn.state.call(step.run_id, key)
    if isinstance(call, LoadCheckpoint):
        return (
            CallAnswer(outcome="recorded", value=record.value, change=record.change)
            if record
            else CallAnswer(outcome="absent")
        )
    if record is None or (record.epoch, record.number) < (step.epoch, number):
        edits = {"change": call.change} if call.change else {}
        journal.write(turn, step, key, by=step.actor, number=number, value=call.value, **edits)
    return CallAnswer(outcome="recorded")


def _delegate(turn: Turn, step: Step, call: Delegate, used: dict[str, float]) -> CallAnswer | None:
    key = _own_key("delegate", step, call.key)
    record = turn.state.call(step.run_id, key)
    earlier = turn.state.several(step.run_id, record.children) if record else []
    # A replay sees the same failures, until someone decides to try the step again.
    kept = {at: it.id for at, it in enumerate(earlier) if it.state == State.DONE or it.position > step.retried_at}
    if record and (len(kept) == len(earlier) or len(earlier) != len(call.tasks)):
        results = [
            TaskResult(output=child.output, change=child.change if child.writes else None)
            if child.state == State.DONE
            else TaskResult(error=child.error or child.state)
            for child in earlier
        ]
        return CallAnswer(outcome="recorded", results=results)
    if why := _may_not_delegate(turn, step, call):
        return CallAnswer(outcome="refused", error=why)

    places = [place for place in range(len(call.tasks)) if place not in kept]
    tasks = [call.tasks[place] for place in places]
    children = [step.helper_id(step.helpers + number) for number in range(1, len(tasks) + 1)]
    new = iter(children)
    journal.write(turn, step, key, by=step.actor, children=[kept.get(at) or next(new) for at in range(len(call.tasks))])
    endings.take_back(turn, step, "suspended", used=used, charged=step.charged - 1)
    asked = [
        child_id for child_id, task in zip(children, tasks, strict=True) if policy.is_person(turn.team, task.agent)
    ]
    agents = ", ".join(sorted({task.agent for task in tasks}))
    reason = "waits for an answer" if asked == children else f"waits for the work that it delegated to {agents}"
    helpers = step.helpers + len(children)
    turn.record(step, "delegated", State.BLOCKED, helpers=helpers, reason=reason, awaits=next(iter(asked), None))
    for child_id, task, place in zip(children, tasks, places, strict=True):
        fields: dict[str, Any] = {"node": step.node, "agent": task.agent, "input": task.input, "unsafe": step.unsafe}
        fields["origin"] = reuse.delegated_fingerprint(step, call.key, place, task)
        if task.form:
            fields |= {"form": forms.as_data(task.form), "use_defaults": task.use_defaults}
        if step.repo and not policy.is_person(turn.team, task.agent):
            fields |= heads.view_of(step, call.change) | _lent_scope(turn, step, task.agent)
        turn.advance(turn.create(step, child_id, role="delegate", **fields))
    return None


def _lent_scope(turn: Turn, step: Step, agent: str) -> dict[str, Any]:
    """To one child at a time."""
    may_edit = step.writes and turn.team and not policy.unfit(turn.team, agent, [EDIT])
    if not may_edit or policy.is_checker(turn.state, step, agent):
        return {}
    return {"writes": step.writes, "keys": [f"the scope of {step.task_id}"]}


def _may_not_delegate(turn: Turn, step: Step, call: Delegate) -> str | None:
    state, team = turn.state, turn.team
    for task in call.tasks:
        for name, cause in form_faults(task.form or {}, needs_defaults=task.use_defaults):
            return f"the form's field {name!r}: {cause}"
    if sum(holder.role == "delegate" for holder in state.lineage(step)) >= MAX_DELEGATION_DEPTH:
        return f"delegation is {MAX_DELEGATION_DEPTH} deep, which is the limit"
    if state.runs[step.run_id].delegated + len(call.tasks) > MAX_DELEGATED_STEPS:
        return f"the run would have more than {MAX_DELEGATED_STEPS} delegated steps, which is the limit"
    reasons = (
        policy.outranks(team, task.agent, step.agent) or policy.unlisted(team, step.agent, task.agent, "delegate_to")
        for task in call.tasks
        if team and not policy.is_person(team, task.agent)
    )
    return next(filter(None, reasons), None)
