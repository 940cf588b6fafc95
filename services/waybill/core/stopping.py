"""A step that is told to stop cancels its children, a page at a time. An aborted run then undoes its effects."""

from waybill.contracts.limits import MAX_ERROR_CHARS, PAGE_STEPS
from waybill.contracts.receipt import State
from waybill.core import endings, journal
from waybill.core.encoding import shorten
from waybill.core.scope import NULL, is_group, member_id
from waybill.core.slice import Slice
from waybill.core.state import Step
from waybill.core.turn import Turn


def cancel(turn: Turn, step: Step) -> None:
    if not step.closed and step.stopping is None:
        root = turn.state.step(step.run_id, "")
        reason = "the run was aborted" if root.stopping == State.FAILED else "the run was cancelled"
        endings.stop(turn, step, State.CANCELLED, **({"reason": reason} if root.stopping else {}))


def wind_down(turn: Turn, step: Step) -> None:
    assert step.stopping is not None
    if step.open_children and (children := _children_from(turn.state, step, step.stopped)):
        found = turn.state.several(step.run_id, children)
        next_page_at = turn.now if len(children) == PAGE_STEPS else None
        turn.record(step, "stopping", stopped=step.stopped + len(children), wake_at=next_page_at)
        for child in found:
            if child.role != "compensation" or step.stopping == State.CANCELLED:
                cancel(turn, child)
    elif step.open_children:
        return
    elif step.awaits:
        _note_compensation(turn, step, step.awaits)
    elif step.role == "run" and step.stopping == State.FAILED and _left_to_undo(turn.state, step):
        _compensate(turn, step)
    elif step.role == "run" and step.stopping == State.FAILED and (keys := turn.state.runs[step.run_id].in_doubt):
        left = (f"effect {journal.effect_name(key)!r} was not undone: its outcome is unknown" for key in keys)
        endings.close(turn, step, State.FAILED, error=shorten("\n".join([step.error or "", *left]), MAX_ERROR_CHARS))
    else:
        endings.close(turn, step, step.stopping, reason=step.reason)


def _children_from(state: Slice, step: Step, first: int) -> list[str]:
    members = list(state.node(step).children) if step.opened and is_group(state, step) else []
    planned = len(members) or min(step.item_count, step.opened * PAGE_STEPS)

    def child_id(place: int) -> str:
        if place >= planned:
            return step.helper_id(place - planned + 1)
        return member_id(step, members[place]) if members else f"{step.id}[{place}]"

    return [child_id(place) for place in range(first, min(first + PAGE_STEPS, planned + step.helpers))]


def _left_to_undo(state: Slice, root: Step) -> int:
    return state.runs[root.run_id].compensations - root.compensated


def _compensate(turn: Turn, root: Step) -> None:
    """Newest first, and one at a time."""
    entry = turn.state.call(root.run_id, f"undo:{_left_to_undo(turn.state, root)}")
    assert entry is not None and entry.compensation is not None
    doer = turn.state.step(root.run_id, entry.step_id)
    step_id = root.helper_id(root.helpers + 1)
    turn.record(root, "compensating", helpers=root.helpers + 1, compensated=root.compensated + 1, awaits=step_id)
    step = turn.create(
        root,
        step_id,
        role="compensation",
        node=doer.node,
        input=entry.value or NULL,
        effect=entry.undoes,
        unsafe=not entry.idempotent,
        **entry.compensation,
    )
    turn.advance(step)


def _note_compensation(turn: Turn, root: Step, step_id: str) -> None:
    step = turn.state.step(root.run_id, step_id)
    assert step.effect is not None
    if step.state == State.DONE:
        journal.write(turn, step, step.effect, state="undone")
        turn.record(root, "compensated", awaits=None)
    else:
        error = f"{root.error}\neffect {journal.effect_name(step.effect)!r} was not undone: {step.error or step.state}"
        turn.record(root, "compensated", awaits=None, error=shorten(error, MAX_ERROR_CHARS))
    turn.advance(root)
