"""Steps as users see them: checks, approvals and decisions are shown on their parents."""

import time
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from waybill.contracts.heartbeat import Heartbeat
from waybill.contracts.receipt import RunState, State
from waybill.contracts.values import Value
from waybill.core.graph import Graph
from waybill.core.state import Run, Step
from waybill.ledger.history import Snapshot
from waybill.ledger.holders import Holds
from waybill.operations.backend import Backend
from waybill.operations.open_questions import HELPER_ROLES, question_of
from waybill.operations.results import BudgetLine, StepCommit, StepResult
from waybill.operations.waits import Waits


def output_fields(value: Value | None) -> dict[str, Any]:
    if value is None:
        return {}
    return {"output": value["data"]} if "data" in value else {"output_ref": value}  # type: ignore[typeddict-item]


def budget_of(run: Run, step: Step) -> dict[str, BudgetLine]:
    if not step.budget:
        return {}
    used: dict[str, float | None] = {**step.usage, "concurrency": None}
    if step.clock_started is not None:
        now = time.time() if run.state == RunState.RUNNING else datetime.fromisoformat(run.updated_at).timestamp()
        # When a step ended is not kept, but a run's last receipt is its end.
        used["timeout"] = None if step.closed and step.id else round(now - run.waited - step.clock_started, 1)
    return {unit: BudgetLine(limit=limit, used=used.get(unit, 0)) for unit, limit in step.budget.items()}


class Describer:
    def __init__(
        self, project: str, graph: Graph, snapshot: Snapshot, workers: Sequence[Heartbeat], holds: Holds
    ) -> None:
        self._project = project
        self._graph = graph
        self._run = snapshot.run
        self._steps = {step.id: step for step in snapshot.steps}
        self._waits = Waits(graph, self._steps, holds)
        self._held = {dispatch: held for beat in workers for dispatch, held in beat.attempts.items()}

    def steps(self) -> dict[str, StepResult]:
        return {it.id: self.describe(it) for it in self._steps.values() if it.id and it.role not in HELPER_ROLES}

    def describe(self, step: Step) -> StepResult:
        acting, node = step, self._graph.nodes.get(step.node)  # a superseded step's may be gone
        while not acting.closed and not acting.question and (inner := acting.budget_question or acting.awaits):
            acting = self._steps[inner]
        is_reused = step.state in (State.DONE, State.VERIFIED) and bool(step.origin) and step.ran_in < step.generation
        held = self._held.get(acting.dispatch) if acting.lane == "owned" else None
        return StepResult(
            **output_fields(step.output),
            files=step.files,
            state=step.state,
            attempts=step.attempts,
            error=step.error,
            parent=step.parent or None,
            title=node.spec.title if node and step.role == "step" else None,
            summary=step.summary,
            final=step.closed,
            agent=step.agent,
            worker=step.owner,
            epoch=step.epoch or None,
            progress=held.progress if held else None,
            live_output=held.output if held else None,
            records=step.records,
            reason=step.reason if step.closed else self._waits.why(step, acting),
            writes=step.writes,
            commit=StepCommit(repo=step.repo, **step.change) if step.repo and step.change else None,
            checks=step.evidence,
            question=question_of(self._project, self._graph, acting) if acting.question else None,
            usage=step.usage,
            budget=budget_of(self._run, step),
            round=step.review["round"] if step.review else 1,
            findings=step.review["findings"] if step.review else [],
            tolerated=step.failed_items,
            version=step.ran_in if is_reused else step.generation,
            reused=is_reused,
        )


async def describer_of(backend: Backend, graph: Graph, snapshot: Snapshot) -> Describer:
    holds = await backend.ledger.holders.current() if any(step.line for step in snapshot.steps) else Holds({}, {})
    return Describer(backend.ledger.project, graph, snapshot, [] if snapshot.run.outcome else backend.workers(), holds)
