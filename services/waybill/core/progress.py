"""What a step does next follows from its state alone, so looking twice is harmless."""

from waybill.contracts.errors import StepError
from waybill.contracts.receipt import State
from waybill.core import (
    approvals,
    budgets,
    checks,
    decisions,
    failure,
    groups,
    merging,
    people,
    policy,
    starting,
    stopping,
)
from waybill.core.computing import Deferred
from waybill.core.events import Computed, Due
from waybill.core.state import Step
from waybill.core.turn import Turn


def advance(turn: Turn, step: Step) -> None:
    if step.closed or step.lane or step.wake_at is not None:
        return
    try:
        if step.stopping is not None:
            stopping.wind_down(turn, step)
        elif policy.is_halted(turn.state, step):
            stopping.cancel(turn, step)
        elif step.waiting_on:
            return
        elif step.state == State.PENDING:
            starting.start(turn, step)
        elif step.state == State.WORKING:
            groups.go_on(turn, step)
        elif step.open_children:
            return
        elif step.state == State.DONE:
            checks.go_on(turn, step)
        else:
            _unblock(turn, step)
    except Deferred:
        pass
    except StepError as error:
        failure.fail(turn, step, str(error))


def _unblock(turn: Turn, step: Step) -> None:
    child = turn.state.step(step.run_id, step.awaits) if step.awaits else None
    if child and child.role == "decision":
        decisions.carry_out(turn, step, child)
    elif child and child.role == "approval":
        approvals.carry_out(turn, step, child)
    elif child and child.role == "rework":
        merging.after_rework(turn, step, child)
    else:
        failure.requeue(turn, step, "resumed")  # the steps that it delegated have ended


def on_due(turn: Turn, event: Due) -> None:
    step = turn.state.find(event.task_id)
    if step is None or step.wake_at is None or step.wake_at > turn.now or stopping.is_overtaken(turn, step):
        return
    if step.question is not None:
        people.give_up_waiting(turn, step)
    elif step.lane == "mailed":
        failure.requeue(turn, step, "withdrawn", facts={"why": "its time may have run out"})
    elif step.lane == "queued":
        turn.record(step, "woke", wake_at=None)
        turn.to_dispatch[step.waits_in] = None
    else:
        wake(turn, step)


def on_computed(turn: Turn, event: Computed) -> None:
    step = turn.state.find(event.task_id)
    if step is not None and step.computing == event.label:
        turn.results[event.task_id, event.label] = event.result
        wake(turn, step)


def wake(turn: Turn, step: Step) -> None:
    keeps_reason = step.stopping or step.state in (State.BLOCKED, State.DONE)
    turn.record(step, "woke", wake_at=None, computing=None, reason=step.reason if keeps_reason else None)
    if step.budget:
        budgets.look_again(turn, step)
    turn.advance(step)
