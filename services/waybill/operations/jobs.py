"""Batch jobs, as the ledger sees them: ordinary runs, whose finished steps are gathered into stored answers."""

import asyncio
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, ValidationError

from waybill.artifacts.base import Artifacts
from waybill.batches.answers import Answer, item_key, match_answers, question_key, wording_of
from waybill.batches.taxonomy import Taxonomy
from waybill.contracts.calls import Message
from waybill.contracts.errors import NotFound, StepError
from waybill.contracts.fields import Document, RunId
from waybill.contracts.limits import MAX_REASON_CHARS
from waybill.contracts.receipt import RunState, State
from waybill.core.encoding import shorten
from waybill.core.state import Run, Step
from waybill.ledger.database import Row
from waybill.operations.backend import Backend
from waybill.operations.requests import SubmitRequest
from waybill.operations.results import Submitted
from waybill.operations.submitting import submit

ROWS_PER_COMMIT = 2_000
Key = Annotated[str, Field(pattern=r"^[0-9a-f]{1,64}$")]


class Ticket(Message):
    """An input of each run, from which any client can tell what the run is for."""

    work: Key = Field(description="The hash of the job's texts and questions")
    terms: Key = Field(description="The hash of how it is run: budget, checks, batch size and so on")
    agent: str
    revision: str
    budget: dict[str, float] = Field(description="What the run was given")


class JobRun(Message):
    id: str
    state: RunState
    ticket: Ticket
    usage: dict[str, float]
    raised: dict[str, float] = Field(description="What people have added to its budget")


class JobRuns(Message):
    runs: list[JobRun]


class StoredAnswers(Message):
    answers: dict[str, list[Answer]] = Field(description="By item")


class StartRequest(Document):
    job: RunId
    question: Key
    run: SubmitRequest


class GatherRequest(Document):
    job: RunId
    questions: list[Key] = Field(default=[], max_length=1_000, description="Gather other jobs' answers to these too")


class AnswersRequest(Document):
    question: Key
    items: list[Key] = Field(max_length=10_000)


async def start(backend: Backend, request: StartRequest) -> Submitted:
    """Start one run of a batch job. It is noted first, so that its answers are found whatever dies."""
    await backend.ledger.jobs.note_run(request.run.id, request.job, request.question)
    return await submit(backend, request.run)


async def gather(backend: Backend, request: GatherRequest) -> JobRuns:
    """Check and store the answers of every finished batch, and list the job's runs. Safe to repeat."""
    runs = []
    for run_id, job, summary in await backend.ledger.jobs.runs(request.job, request.questions):
        run = JobRun.model_validate_json(summary) if summary else await _gather_run(backend, run_id)
        if run and job == request.job:
            runs.append(run)
    return JobRuns(runs=runs)


async def answers(backend: Backend, request: AnswersRequest) -> StoredAnswers:
    """All that is stored about these items, for one question."""
    found: dict[str, list[Answer]] = {}
    for item, body in await backend.ledger.jobs.answers(request.question, request.items):
        found.setdefault(item, []).append(Answer.model_validate_json(body))
    return StoredAnswers(answers=found)


async def _gather_run(backend: Backend, run_id: str) -> JobRun | None:
    try:
        run, steps = await backend.ledger.history.snapshot(run_id)
        root = steps[0]
        ticket = Ticket.model_validate(await asyncio.to_thread(backend.artifacts.load, root.inputs["ticket"]))
    except (NotFound, LookupError, ValidationError):
        return None  # it was never submitted, or the id is some other run's
    rows: list[Row] = []
    for step in steps:
        if step.role == "item" and step.closed and step.input and step.state != State.CANCELLED:
            rows += await asyncio.to_thread(_rows_of, run, step, ticket, backend.artifacts)
        if rows and (len(rows) >= ROWS_PER_COMMIT or step is steps[-1]):
            await backend.ledger.jobs.add_answers(rows)
            rows = []
    elapsed = datetime.fromisoformat(run.updated_at) - datetime.fromisoformat(run.created_at)
    usage = root.usage | {"timeout": max(0.0, elapsed.total_seconds() - run.waited)}
    raised = {unit: root.budget[unit] - given for unit, given in ticket.budget.items() if unit in root.budget}
    summary = JobRun(id=run_id, state=run.state, ticket=ticket, usage=usage, raised=raised)
    if run.outcome:
        await backend.ledger.jobs.close_run(run_id, summary.model_dump_json())
    return summary


def _rows_of(run: Run, step: Step, ticket: Ticket, artifacts: Artifacts) -> list[Row]:
    """They are keyed by what the step was really given, and by the revision that really answered."""
    try:
        given: dict[str, Any] = artifacts.load(step.item or {"data": None})
        given = artifacts.load({"sha256": given["sha256"], "size": given["size"]})  # a hand-off may replace its input
        said = artifacts.load(step.output) if step.output and step.state in (State.DONE, State.VERIFIED) else None
    except StepError:
        return []  # an artifact is lost, so these items are asked again
    taxonomy, items = Taxonomy.model_validate(given["taxonomy"]), given["items"]
    if isinstance(said, dict) and isinstance(said.get("answers"), list):
        found = match_answers([item["id"] for item in items], said["answers"], taxonomy)
    else:
        cause = (step.error or "it has no `answers`").strip().partition("\n")[0]
        found = [Answer(problem=shorten(f"its batch failed: {cause}", MAX_REASON_CHARS))] * len(items)
    revision = step.revision if step.agent == ticket.agent and step.revision else ticket.revision
    question, source = question_key(given, ticket.agent, revision), f"{step.task_id}#{step.dispatch}"
    about = {"version": taxonomy.version, "wording": wording_of(taxonomy), "order": (run.created_at, step.epoch)}
    about["usage"] = {unit: amount / len(items) for unit, amount in step.usage.items() if unit != "steps"}
    bodies = (answer.model_copy(update=about).model_dump_json(exclude_defaults=True) for answer in found)
    return [(question, item_key(item["text"]), source, body) for item, body in zip(items, bodies, strict=True)]
