"""What a step does next follows from its state alone, so looking twice is harmless."""

from waybill.contracts.errors import StepError
from waybill.contracts.receipt import State
from waybill.core import checks, failure, groups, people, policy, starting, stopping
from waybill.core.computing import Deferred
from waybill.core.events import Computed, Due
from waybill.core.state import Step
from waybill.core.turn import Turn


def advance(turn: Turn, step: Step) -> None:
    if step.closed or step.lane or step.wake_at is not None or step.waiting_on:
        return
    try:
        if step.stopping is not None:
            stopping.wind_down(turn, step)
        elif policy.is_halted(turn.state, step):
            stopping.cancel(turn, step)
        elif step.state == State.PENDING:
            starting.start(turn, step)
        elif step.state == State.WORKING:
            groups.go_on(turn, step)
        elif step.open_children:
            return
        elif step.state == State.DONE:
            checks.check_next(turn, step)
        elif step.awaits:
            people.carry_out(turn, step, turn.state.step(step.run_id, step.awaits))
        else:
            failure.requeue(turn, step, "resumed")  # the steps that it delegated have ended
    except Deferred:
        pass
    except StepError as error:
        failure.fail(turn, step, str(error))


def on_due(turn: Turn, event: Due) -> None:
    step = turn.state.find(event.task_id)
    if step is None or step.wake_at is None or step.wake_at > turn.now:
        return
    if step.question is not None:
        people.give_up_waiting(turn, step)
    else:
        wake(turn, step)


def on_computed(turn: Turn, event: Computed) -> None:
    step = turn.state.find(event.task_id)
    if step is not None and step.computing == event.label:
        turn.results[event.task_id, event.label] = event.result
        wake(turn, step)


def wake(turn: Turn, step: Step) -> None:
    turn.record(step, "woke", wake_at=None, computing=None, reason=step.reason if step.stopping else None)
    turn.advance(step)
