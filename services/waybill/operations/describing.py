"""Steps as users see them: checks and decisions are shown on their parents, and each wait has a reason."""

import shlex
import time
from collections.abc import Sequence
from typing import Any

from waybill.contracts.heartbeat import Heartbeat
from waybill.contracts.receipt import State
from waybill.contracts.values import Value
from waybill.core.graph import Graph
from waybill.core.journal import effect_name
from waybill.core.questions import OWN_ROLES
from waybill.core.scope import member_id
from waybill.core.state import Step
from waybill.operations.results import OpenQuestion, StepResult

_HIDDEN = ("run", "check", *OWN_ROLES)
_NAMED_PREDECESSORS = 5


def output_fields(value: Value | None) -> dict[str, Any]:
    if value is None:
        return {}
    return {"output": value["data"]} if "data" in value else {"output_ref": value}  # type: ignore[typeddict-item]


def question_of(step: Step) -> OpenQuestion:
    """For a check or a decision it names the parent, since an answer to that reaches them."""
    assert step.question is not None and step.wake_at is not None
    step_id = step.parent if step.role in _HIDDEN and step.parent else step.id
    words = [f"{name}=VALUE" for name in step.form] if step.form else step.question["options"][0].split()
    verb, words = ("approve", []) if words == ["approve"] else ("answer", words)
    command = shlex.join(["waybill", verb, step.run_id, step_id, *words])
    return OpenQuestion(step_id=step_id, command=command, form=step.form, expires_at=step.wake_at, **step.question)


class Describer:
    def __init__(self, graph: Graph, steps: Sequence[Step], workers: Sequence[Heartbeat]) -> None:
        self._graph = graph
        self._steps = {step.id: step for step in steps}
        self._progress = {dispatch: held.progress for beat in workers for dispatch, held in beat.attempts.items()}

    def steps(self) -> dict[str, StepResult]:
        return {step.id: self._describe(step) for step in self._steps.values() if step.role not in _HIDDEN}

    def _describe(self, step: Step) -> StepResult:
        acting = step
        while not acting.closed and not acting.question and (inner := acting.budget_question or acting.awaits):
            acting = self._steps[inner]
        return StepResult(
            **output_fields(step.output),
            files=step.files,
            state=step.state,
            attempts=step.attempts,
            error=step.error,
            parent=step.parent or None,
            title=self._graph.nodes[step.node].spec.title if step.role == "step" else None,
            summary=step.summary,
            final=step.closed,
            agent=step.agent,
            worker=step.owner,
            epoch=step.epoch or None,
            progress=self._progress.get(acting.dispatch) if acting.lane == "owned" else None,
            reason=step.reason if step.closed else self._why(step, acting),
            checks=step.evidence,
            question=question_of(acting) if acting.question else None,
        )

    def _why(self, step: Step, acting: Step) -> str | None:
        reasons = [self._wait(acting)]
        if acting.role == "check":
            reasons.insert(0, f"being checked by {acting.actor if acting.lane == 'owned' else acting.agent}")
        if step.open_effects and step.lane != "owned":
            names = ", ".join(repr(effect_name(key)) for key in step.open_effects)
            reasons.append(f"the outcome of effect {names} is unknown")
        return "; ".join(filter(None, reasons)) or None

    def _wait(self, step: Step) -> str | None:
        if step.question:
            return "waits for a person"
        if step.stopping:
            return f"stopping, to end as {step.stopping}"
        if step.waiting_on:
            return f"waits for {self._predecessors(step)}"
        if step.lane == "queued":
            return step.reason or f"in the backlog of agent {step.agent}"
        if step.lane == "mailed":
            return f"in the mailbox of agent {step.agent}, until a worker has a free slot"
        if step.computing:
            return f"its {step.computing} is being worked out"
        if step.wake_at is not None and step.state == State.PENDING:
            return f"retries in {max(0.0, step.wake_at - time.time()):.0f} s"
        if step.open_children:
            return f"waits for {step.open_children} of its {'items' if step.item_count else 'steps'}"
        return step.reason

    def _predecessors(self, step: Step) -> str:
        group = self._steps[step.parent or ""]
        ids = (member_id(group, name) for name in self._graph.nodes[step.node].needs)
        unfinished = [step_id for step_id in ids if not self._steps[step_id].closed]
        more = len(unfinished) - _NAMED_PREDECESSORS
        return ", ".join(unfinished[:_NAMED_PREDECESSORS]) + (f" and {more} more" if more > 0 else "")
