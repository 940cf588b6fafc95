"""A superseded step leaves its result in the journal, where a later plan version finds it by its fingerprint."""

from typing import Any

from waybill.contracts.calls import Task
from waybill.contracts.receipt import State
from waybill.contracts.values import digest, value_hash
from waybill.core import endings, failure, journal
from waybill.core.lifecycle import PEOPLE
from waybill.core.scope import NULL
from waybill.core.state import Step
from waybill.core.turn import Turn

_ROLES = ("step", "item", "delegate")


def fingerprint(step: Step) -> str:
    work: list[Any] = [step.node, step.role, step.agent, value_hash(step.input or NULL), step.input_files, step.form]
    if (step.repo and not step.into) or (step.heads and step.agent in PEOPLE):
        work += [step.repo, step.writes, [head["id"] for head in step.heads]]
    if step.role_hash:
        work.append(step.role_hash)
    return step.origin or digest(work)


def delegated_fingerprint(parent: Step, key: str, position: int, task: Task) -> str:
    """Two equal tasks stay two pieces of work, and a person's answer holds only for the work that asked."""
    asker = [fingerprint(parent), parent.review] if task.agent in PEOPLE or parent.repo else parent.node
    return digest([asker, key, position, task.agent, value_hash(task.input), task.form])


def _place(turn: Turn, step: Step) -> str:
    items = [value_hash(holder.item) for holder in turn.state.lineage(step) if holder.item]
    return digest(items) if items else ""


def _keys(step: Step, place: str) -> list[str]:
    """Each holds only the latest result, since the steps that followed an earlier one have been run again."""
    if step.role == "delegate":  # its id is new in each version
        return [f"result:#{digest([fingerprint(step), place])}"]
    return [f"result:{step.id}", *([f"result:#{digest([step.node, place])}"] if place else [])]


def _may_serve_another_item(turn: Turn, step: Step) -> bool:
    """Only if its input says all: nobody answered for the item, and it did not merely follow a step of the item."""
    nodes = (turn.state.node(holder) for holder in turn.state.lineage(step) if holder.role == "step" and holder.parent)
    return step.agent not in PEOPLE and all(node.named.issuperset(node.needs) for node in nodes)


def _has_result(step: Step) -> bool:
    """One that was cancelled while it waited for a check, or for its budget, had done its work."""
    if step.state == State.CANCELLED:
        return step.output is not None and all(item["passed"] for item in step.evidence)
    return step.state in (State.DONE, State.VERIFIED)


def keep(turn: Turn, step: Step) -> None:
    if not step.agent or step.role not in _ROLES or step.input is None:
        return
    forced = (name for name, version in turn.state.runs[step.run_id].forced.items() if version > step.generation)
    line: dict[str, Any] = {"fingerprint": fingerprint(step), "number": step.ran_in}
    if any(f"{name}:".startswith(f"{step.id}:") for name in forced):
        line = {}  # it, or work that it delegated, is to be done again
    elif _has_result(step):
        passed = [item for item in step.evidence if item["passed"]] or step.kept_evidence
        result = {"agent": step.agent, "files": step.files, "summary": step.summary, "kept_evidence": passed}
        line |= {"value": step.output, "result": result | ({"change": step.change} if step.change else {})}
    elif step.unsafe and step.state not in (State.FAILED, State.SKIPPED, State.PENDING) and step.epoch:
        line["cut_short"] = True
    elif not (step.evidence or step.review):  # a result that failed its check must not come back
        return
    place = _place(turn, step)
    for key in _keys(step, place):
        journal.write(turn, step, key, place=place, **line)


def finish_from_journal(turn: Turn, step: Step) -> bool:
    """Whether an earlier version settles the step: its result stands, or a person must say if it may run again."""
    if step.role not in _ROLES or step.decisions:
        return False
    oldest = max(holder.fresh_after for holder in turn.state.lineage(step))
    own, place = fingerprint(step), _place(turn, step)
    records = [turn.state.call(step.run_id, key) for key in _keys(step, place)]
    for record in sorted(filter(None, records), key=lambda record: record.place != place):
        if record.fingerprint != own or not (record.place == place or _may_serve_another_item(turn, step)):
            continue
        if record.cut_short:  # even if the new version calls it repeatable
            failure.ask_before_repeating(turn, step, "it had begun under an earlier plan version")
            return True
        if record.result is not None and record.number >= oldest:
            facts = {"ran_in": record.number, "reused": record.step_id}
            endings.done(turn, step, facts=facts, output=record.value, origin=own, **record.result)
            return True
    return False
