"""An aborted run undoes its effects: newest first, one at a time, each as a step."""

from waybill.contracts.limits import MAX_ERROR_CHARS
from waybill.contracts.receipt import State
from waybill.core import journal
from waybill.core.encoding import shorten
from waybill.core.scope import NULL
from waybill.core.state import CallRecord, Step
from waybill.core.turn import Turn


def go_on(turn: Turn, root: Step) -> bool:
    """Whether there was anything left to do."""
    number = turn.state.runs[root.run_id].compensations - root.compensated
    if root.awaits:
        _note_end(turn, root, turn.state.step(root.run_id, root.awaits), _entry(turn, root, number + 1))
    elif root.stopping == State.FAILED and number > root.compensation_floor:
        _start(turn, root, _entry(turn, root, number))
    else:
        return False
    return True


def final_error(turn: Turn, step: Step) -> str | None:
    """An aborted run names the effects that it could not know whether to undo."""
    in_doubt = turn.state.runs[step.run_id].in_doubt
    if step.role != "run" or step.stopping != State.FAILED or not in_doubt:
        return step.error
    left = (f"effect {journal.effect_name(key)!r} was not undone: its outcome is unknown" for key in in_doubt)
    return shorten("\n".join([step.error or "", *left]), MAX_ERROR_CHARS)


def _entry(turn: Turn, root: Step, number: int) -> CallRecord:
    entry = turn.state.call(root.run_id, f"undo:{number}")
    assert entry is not None
    return entry


def _start(turn: Turn, root: Step, entry: CallRecord) -> None:
    doer = turn.state.step(root.run_id, entry.step_id)
    node = doer.node if doer.node in turn.state.graph(root).nodes else root.node  # a replan may have removed it
    about = {"input": entry.value or NULL, "effect": entry.undoes, "unsafe": not entry.idempotent}
    helper = {"role": "compensation", "node": node, **about, **(entry.compensation or {})}
    turn.await_helper(root, "compensating", helper, compensated=root.compensated + 1)


def _note_end(turn: Turn, root: Step, step: Step, entry: CallRecord) -> None:
    assert step.effect is not None
    if step.state == State.DONE:
        journal.write(turn, step, step.effect, state="undone")
        turn.record(root, "compensated", awaits=None, to_redo=[*root.to_redo, entry.step_id])
    else:
        error = f"{root.error}\neffect {journal.effect_name(step.effect)!r} was not undone: {step.error or step.state}"
        turn.record(root, "compensated", awaits=None, error=shorten(error, MAX_ERROR_CHARS))
    turn.advance(root)
