"""A step that is told to stop, or is superseded, passes that on to its children, a page at a time."""

from typing import Any

from waybill.contracts.limits import PAGE_STEPS
from waybill.contracts.receipt import State
from waybill.core import budgets, compensation, endings, groups, reuse
from waybill.core.scope import member_id
from waybill.core.slice import Slice
from waybill.core.state import Step
from waybill.core.turn import Turn

_WHY = {State.FAILED: "the run was aborted", State.CANCELLED: "the run was cancelled"}


def cancel(turn: Turn, step: Step) -> None:
    """For a step with an ancestor that is stopping."""
    if step.closed or step.stopping is not None or is_overtaken(turn, step):
        return
    nearest = next(holder for holder in turn.state.lineage(step) if holder.stopping)
    root = turn.state.step(step.run_id, "")
    reason = _WHY.get(root.stopping, root.reason) if root.stopping else nearest.reason or f"{nearest.id} has ended"
    endings.stop(turn, step, State.CANCELLED, reason=reason)


def is_overtaken(turn: Turn, step: Step) -> bool:
    """Supersedes the step now if an ancestor has been, for its definition may be gone."""
    if turn.state.runs[step.run_id].version == 1 or step.state == State.SUPERSEDED:
        return False
    if all(holder.stopping != State.SUPERSEDED for holder in turn.state.lineage(step)):
        return False
    retire(turn, step)
    return True


def retire(turn: Turn, step: Step, **changes: Any) -> None:
    """With `renew`, it is made anew once it and its children are superseded."""
    if step.state == State.SUPERSEDED:
        if changes and not step.closed:
            turn.record(step, "superseded", **changes)
        return
    reuse.keep(turn, step)
    if step.lane == "owned":
        endings.take_back(turn, step, "revoked")
    waits: dict[str, Any] = endings.clear_waits(step) | {"stopping": State.SUPERSEDED, "stopped": 0}
    if step.opened or step.helpers or changes.get("renew"):
        turn.record(step, "superseding", State.SUPERSEDED, closed=False, **waits | changes)
        turn.advance(step)
    else:
        endings.close(turn, step, State.SUPERSEDED)


def wind_down(turn: Turn, step: Step) -> None:
    assert step.stopping is not None
    is_superseded = step.stopping == State.SUPERSEDED  # which its finished children are too
    if (step.open_children or is_superseded) and (children := _children_from(turn.state, step, step.stopped)):
        found = turn.state.several(step.run_id, children)
        next_page_at = turn.now if len(children) == PAGE_STEPS else None
        turn.record(step, "stopping", stopped=step.stopped + len(children), wake_at=next_page_at)
        for child in found:
            if is_superseded:
                retire(turn, child)
            elif child.role != "compensation" or step.stopping == State.CANCELLED:
                cancel(turn, child)
        turn.advance(step)
    elif not step.open_children and step.stopping == State.DONE and budgets.overspent(step):
        turn.record(step, "done", State.DONE, stopping=None, budget_question=None)  # and it asks, as at any other end
        turn.advance(step)
    elif not step.open_children and not (step.role == "run" and compensation.go_on(turn, step)):
        endings.close(turn, step, step.stopping, reason=step.reason, error=compensation.final_error(turn, step))
        if is_superseded and step.renew:
            root = turn.state.step(step.run_id, "")
            node = turn.state.node(root).children[step.id]
            groups.create_member(turn, root, node, waiting_on=step.waiting_on, fresh_after=step.fresh_after)


def _children_from(state: Slice, step: Step, first: int) -> list[str]:
    members = list(state.node(step).children) if step.role == "run" and step.opened else step.members
    planned = len(members) or min(step.item_count, step.opened * PAGE_STEPS)

    def child_id(place: int) -> str:
        if place >= planned:
            return step.helper_id(place - planned + 1)
        return member_id(step, members[place]) if members else f"{step.id}[{place}]"

    return [child_id(place) for place in range(first, min(first + PAGE_STEPS, planned + step.helpers))]
