"""What waits for a person, and what will not move until someone acts."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.fields import Document, RunId
from waybill.contracts.receipt import Finding, RunState, State
from waybill.core.questions import shown
from waybill.core.state import Step
from waybill.operations.backend import Backend
from waybill.operations.open_questions import question_of
from waybill.operations.overview import service_warning
from waybill.operations.results import OpenQuestion
from waybill.operations.views.excerpts import MAX_COUNTED, Excerpt, excerpt

MAX_LISTED = 50
LISTED_PER_FAN_OUT = 3


class AttentionRequest(Document):
    run_id: RunId | None = Field(default=None, description="By default, all runs")


class Asked(Message):
    run_id: str
    run_name: str | None
    title: str | None = Field(description="Of the step that it is about")
    agent: str | None
    question: OpenQuestion
    findings: list[Finding] = Field(description="For a decision about a failed check")
    fan_out: str | None = Field(description="The outermost for_each that it is beneath")
    beneath: int = Field(description="The questions beneath that for_each, of which only a few are listed")


class Stuck(Message):
    run_id: str
    run_name: str | None
    step_id: str | None = Field(description="Null if it is the whole run")
    reason: str
    error: str | None = None
    alike: int = Field(default=1, description="The steps that it stands for")


class Attention(Message):
    questions: list[Asked] = Field(description="The soonest to expire first")
    total_questions: int
    stuck: list[Stuck]
    dead_letters: int


async def attention(backend: Backend, request: AttentionRequest) -> Attention:
    """Open questions; steps that no worker serves or that fail and retry; runs that no process drives."""
    asking = await backend.ledger.browsing.timed(State.BLOCKED, request.run_id, MAX_COUNTED)
    beneath = Counter(map(_family, asking))
    questions = [
        _asked(backend.ledger.project, found, step, beneath[_family(step.task_id)])
        async for found, step in _read(backend, _some_of_each(asking, LISTED_PER_FAN_OUT))
        if step.question
    ]
    stuck = [*await _undriven(backend), *await _unserved(backend), *await _retrying(backend, request.run_id)]
    return Attention(
        questions=sorted(questions, key=lambda each: each.question.expires_at),
        total_questions=len(asking),
        stuck=[each for each in stuck if request.run_id in (None, each.run_id)][:MAX_LISTED],
        dead_letters=await backend.ledger.dead_letters.count(),
    )


def _family(task: str) -> str:
    return task.partition("[")[0]


def _some_of_each(tasks: Iterable[str], most: int) -> list[str]:
    """So that one large for_each does not crowd out the rest."""
    seen, chosen = Counter[str](), []
    for task in tasks:
        seen[_family(task)] += 1
        if seen[_family(task)] <= most:
            chosen.append(task)
    return chosen[:MAX_LISTED]


async def _read(backend: Backend, tasks: Iterable[str]) -> AsyncIterator[tuple[Excerpt, Step]]:
    by_run = defaultdict(list)
    for task in tasks:
        run_id, _, step_id = task.partition("/")
        by_run[run_id].append(step_id)
    for run_id, (run, _) in (await backend.ledger.history.heads(list(by_run))).items():
        found = await excerpt(backend, run, by_run[run_id])
        for step_id in by_run[run_id]:
            yield found, found.steps[step_id]


def _asked(project: str, found: Excerpt, step: Step, beneath: int) -> Asked:
    question = question_of(project, found.graph, step)
    about, node = found.steps[question.step_id], found.graph.nodes.get(step.node)
    return Asked(
        run_id=step.run_id,
        run_name=found.run.name,
        title=node.spec.title if node else None,
        agent=about.agent,
        question=question,
        findings=shown(step).get("findings", []) if step.role == "decision" else [],
        fan_out=_family(step.id) if "[" in step.id else None,
        beneath=beneath,
    )


async def _undriven(backend: Backend) -> list[Stuck]:
    runs = [] if backend.is_fleet else await backend.ledger.history.runs_of_others(backend.orchestrator.driver or "-")
    advice = "no process drives this run; `waybill resume {}` continues it"
    return [
        Stuck(run_id=run.id, run_name=run.name, step_id=None, reason=advice.format(run.id))
        for run in runs
        if run.state == RunState.RUNNING and backend.is_undriven(run)
    ]


async def _unserved(backend: Backend) -> list[Stuck]:
    if not backend.is_fleet:
        return []
    team, stuck = await backend.team(), {}
    for line, agent, count, task in await backend.ledger.browsing.lines():
        if line == agent and (warning := service_warning(backend, agent, team)):
            stuck[task] = warning, count
    return [_stuck(found, step, *stuck[step.task_id]) async for found, step in _read(backend, list(stuck)[:MAX_LISTED])]


async def _retrying(backend: Backend, run_id: str | None) -> list[Stuck]:
    tasks = await backend.ledger.browsing.timed(State.PENDING, run_id, MAX_COUNTED)
    alike = Counter(map(_family, tasks))
    return [
        _stuck(found, step, f"attempt {step.attempts} failed; it {reason}", alike[_family(step.task_id)])
        async for found, step in _read(backend, _some_of_each(tasks, 1))
        if step.error and not step.lane and (reason := found.brief(step.id).reason)
    ]


def _stuck(found: Excerpt, step: Step, reason: str, alike: int) -> Stuck:
    run = found.run
    return Stuck(run_id=run.id, run_name=run.name, step_id=step.id, reason=reason, error=step.error, alike=alike)
