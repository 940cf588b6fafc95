"""A superseded step leaves its result in the journal, where a later plan version finds it by its fingerprint."""

from waybill.contracts.receipt import State
from waybill.contracts.values import digest, value_hash
from waybill.core import endings, journal
from waybill.core.scope import NULL
from waybill.core.state import Step
from waybill.core.turn import Turn

_ROLES = ("step", "item", "delegate")


def fingerprint(step: Step) -> str:
    return step.origin or digest(
        [step.node, step.role, step.agent, value_hash(step.input or NULL), step.input_files, step.form]
    )


def _keys(turn: Turn, step: Step) -> list[str]:
    """Its own result first. An item's work may also have been done at another place in the list."""
    anywhere = f"result:{fingerprint(step)}"
    is_movable = step.role != "step" or step.parent != ""
    return [f"{anywhere}:{step.id}", *([anywhere] if is_movable else [])]


def keep(turn: Turn, step: Step) -> None:
    is_good = step.state in (State.DONE, State.VERIFIED) and (step.closed or all(e["passed"] for e in step.evidence))
    if is_good and step.agent and step.role in _ROLES:
        passed = [item for item in step.evidence if item["passed"]] or step.kept_evidence
        result = {"agent": step.agent, "files": step.files, "summary": step.summary, "kept_evidence": passed}
        for key in _keys(turn, step):
            journal.write(turn, step, key, value=step.output, number=step.ran_in, result=result)


def finish_from_journal(turn: Turn, step: Step) -> bool:
    """Whether an earlier version's result stands for this step, which then needs only its checks."""
    if step.role not in _ROLES:
        return False
    oldest = max(holder.fresh_after for holder in turn.state.lineage(step))
    for key in _keys(turn, step):
        record = turn.state.call(step.run_id, key)
        if record and record.result is not None and record.number >= oldest:
            facts = {"ran_in": record.number, "reused": record.step_id}
            endings.done(turn, step, facts=facts, output=record.value, origin=fingerprint(step), **record.result)
            return True
    return False
