"""A run fixes each repository's commit once. A worker looks it up, since the orchestrator has no git and no login."""

from pydantic import TypeAdapter, ValidationError

from waybill.contracts.commits import Pin
from waybill.contracts.errors import StepError
from waybill.contracts.receipt import State
from waybill.contracts.team import MERGE
from waybill.core.state import Step
from waybill.core.turn import Turn


def is_pinned(turn: Turn, step: Step) -> bool:
    """If not, the step is looked at again later. The run asks for all; a step asks only if a replan added one."""
    root, needed = turn.state.step(step.run_id, ""), turn.state.node(step).repos
    if step.awaits:
        child = turn.state.step(step.run_id, step.awaits)
        if child.closed:
            _take(turn, root, step, child)
        return False
    if step.opened or not (missing := sorted(needed - root.pins.keys())):
        return True
    asked = {"data": {"do": "pin", "repos": missing}}
    turn.await_helper(step, "pinning", {"role": "pin", "agent": MERGE, "input": asked})
    return False


def _take(turn: Turn, root: Step, step: Step, child: Step) -> None:
    if child.state != State.DONE:
        raise StepError(child.error or f"the look-up of its repository was {child.state}")
    try:
        found = TypeAdapter(dict[str, Pin]).validate_python(dict(child.output or {}).get("data"))
    except ValidationError:
        found = {}
    if missing := turn.state.node(step).repos - found.keys() - root.pins.keys():
        raise StepError(f"no commit was given for {', '.join(sorted(missing))}")
    turn.record(root, "pinned", pins=found | root.pins)
    turn.record(step, "pinned", awaits=None)
    turn.advance(step)
