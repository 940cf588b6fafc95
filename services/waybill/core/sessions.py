"""Where an agent's conversation is. Unlike a checkpoint it outlasts a review round, and passes to a follow-up."""

from waybill.contracts.calls import CallAnswer, LoadSession, SaveSession
from waybill.core import briefing, journal
from waybill.core.scope import member_id
from waybill.core.state import Step, task_id
from waybill.core.turn import Turn


def _key(step: Step, generation: int) -> str:
    return f"checkpoint:{step.id}/{generation}/{step.agent}/session"


def on_call(turn: Turn, step: Step, call: SaveSession | LoadSession, number: int) -> CallAnswer:
    key = _key(step, step.generation)
    record = turn.state.call(step.run_id, key)
    if isinstance(call, SaveSession):
        if record is None or (record.epoch, record.number) < (step.epoch, number):
            journal.write(turn, step, key, by=step.actor, number=number, value=call.value)
        return CallAnswer(outcome="recorded")
    if record is None or call.earlier:
        record, earlier = None, _earlier(turn, step)
        if earlier and earlier.agent == step.agent:  # it may have been handed off
            # A result that a new plan version reused was made in an older generation.
            keys = (_key(earlier, generation) for generation in range(earlier.generation, 0, -1))
            record = next(filter(None, (turn.state.call(step.run_id, key) for key in keys)), None)
    return CallAnswer(outcome="recorded", value=record.value) if record else CallAnswer(outcome="absent")


def _earlier(turn: Turn, step: Step) -> Step | None:
    if step.role == "step" and (name := turn.state.node(step).spec.resumes):
        return turn.state.step(step.run_id, member_id(turn.state.step(step.run_id, step.parent or ""), name))
    if step.role == "rework" and step.merging:  # whoever made the commit mends it
        return turn.state.step(step.run_id, step.merging["parts"][-1]["step"])
    continued = briefing.continued(turn.state, step)
    return turn.state.find(task_id(step.run_id, continued)) if continued else None
