"""How a step closes, and what that sets going."""

from typing import Any

from waybill.contracts.envelope import ORCHESTRATOR
from waybill.contracts.limits import MAX_ERROR_CHARS
from waybill.contracts.receipt import State
from waybill.core import mail, policy
from waybill.core.encoding import shorten
from waybill.core.graph import Node
from waybill.core.lifecycle import PEOPLE
from waybill.core.scope import member_id
from waybill.core.state import Step
from waybill.core.turn import Turn

_WAITS = ("lane", "wake_at", "question", "computing", "awaits", "reason", "stopping")


def clear_waits(step: Step) -> dict[str, Any]:
    return {name: None for name in _WAITS if getattr(step, name) is not None}


def done(turn: Turn, step: Step, *, by: str = ORCHESTRATOR, facts: dict[str, Any] | None = None, **result: Any) -> None:
    if step.error is not None:
        result["error"] = None
    spec = turn.state.node(step).spec
    has_sequel = spec.accept or spec.stop or spec.source or step.repo or step.part == "reply"
    if step.budget or step.merging or (has_sequel and policy.is_planned(step)):
        turn.record(step, "done", State.DONE, by=by, facts=facts, **clear_waits(step), **result)
        turn.advance(step)
    else:
        close(turn, step, State.DONE, by=by, facts=facts, **result)


def close(turn: Turn, step: Step, to: State, **changes: Any) -> None:
    turn.record(step, to.lower(), to, closed=True, **clear_waits(step) | changes)
    if step.parent is None:
        return
    parent = turn.state.step(step.run_id, step.parent)
    if to == State.FAILED and policy.is_planned(step) and not policy.is_halted(turn.state, parent):
        is_passed_on = step.agent is None and step.stopped
        abort(turn, parent, step.error if is_passed_on else f"step {step.id} failed: {step.error}")
    elif step.role == "step" and to in (State.DONE, State.VERIFIED, State.SKIPPED) and parent.stopping is None:
        turn.then(_release, step, parent, turn.state.node(step).successors)
    if not parent.open_children:
        turn.advance(parent)


def _release(turn: Turn, finished: Step, parent: Step, successors: tuple[str, ...]) -> None:
    siblings = turn.state.node(parent).children
    steps = turn.state.several(finished.run_id, [member_id(parent, name) for name in successors])
    for name, step in zip(successors, steps, strict=True):
        if step.waiting_on and not step.closed:
            changes: dict[str, Any] = {"waiting_on": step.waiting_on - 1}
            if finished.ran_in > 1:
                changes["fresh_after"] = max(step.fresh_after, staleness(siblings[name], finished))
            turn.record(step, "released", facts={"by": finished.id}, **changes)
            turn.advance(step)


def staleness(node: Node, predecessor: Step) -> int:
    """The oldest plan version whose results may stand for the node, after this predecessor.

    What a step names is in its fingerprint. One that it merely follows may have changed the world that it works on,
    and so may any that a person's answer follows.
    """
    is_named = predecessor.node.rpartition(".")[2] in node.named
    return 0 if is_named and node.spec.agent not in PEOPLE else predecessor.ran_in


def abort(turn: Turn, step: Step, error: str | None) -> None:
    """The step and all that hold it will fail; their other children are cancelled."""
    # Outermost first: a holder with no other open child closes at once, and then aborts its own holders.
    for holder in reversed(turn.state.lineage(step)):
        if holder.stopping is None:
            stop(turn, holder, State.FAILED, error=shorten(error or "", MAX_ERROR_CHARS))


def stop(turn: Turn, step: Step, to: State, **changes: Any) -> None:
    """End the step as `to`: now, or once its children have stopped."""
    if step.lane == "owned":
        take_back(turn, step, "revoked")
    if step.open_children or step.role == "run":
        waits: dict[str, Any] = clear_waits(step) | {"stopping": to, "stopped": 0}
        turn.record(step, "stopping", **waits | changes)
        turn.advance(step)
    else:
        changes.pop("by", None)
        close(turn, step, to, **changes)


def take_back(turn: Turn, step: Step, kind: str, *, used: dict[str, float] | None = None, **changes: Any) -> None:
    """Close the open attempt over its owner's head. Whatever that sends from now on is a late fact.

    Until its usage arrives, it is charged what it is known to have `used`, or else all that it had reserved.
    """
    assert step.owner is not None
    mail.revoke(turn, step.task_id, step.dispatch, step.agent, step.owner, unwanted=kind == "revoked")
    epoch, charge = str(step.epoch), step.allowance if used is None else used
    if charge:
        changes |= {"facts": {"usage": charge}, "provisional": step.provisional | {epoch: charge}}
    turn.record(step, kind, lane=None, unheard=step.unheard | {epoch: step.actor}, **changes)
