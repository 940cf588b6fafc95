"""A run's state and result, now or once it stops."""

import asyncio
import time

from waybill.contracts.errors import Conflict, NotFound
from waybill.contracts.receipt import RunState, State
from waybill.core.state import Step
from waybill.ledger.history import Snapshot
from waybill.operations.backend import Backend
from waybill.operations.describing import budget_of, describer_of, output_fields
from waybill.operations.open_questions import question_of
from waybill.operations.overview import service_warning
from waybill.operations.requests import OutputRequest, StatusRequest, Waiting, WaitManyRequest, WaitRequest
from waybill.operations.results import Branch, Output, RunResult, RunResults

POLL_SECONDS = 0.4  # for what other processes commit


async def status(backend: Backend, request: StatusRequest) -> RunResult:
    """A run's state and output; who owns each step, and why it waits."""
    if request.steps:
        return await _with_steps(backend, request.run_id)
    return await _without_steps(backend, await backend.heads.read(request.run_id))


async def wait(backend: Backend, request: WaitRequest) -> RunResult:
    """Answer when the run has ended or waits for a person, or else when the time is up."""
    return (await _wait(backend, [request.run_id], request))[0]


async def wait_many(backend: Backend, request: WaitManyRequest) -> RunResults:
    """Like `wait`, for all of these runs."""
    return RunResults(runs=await _wait(backend, request.run_ids, request))


async def _wait(backend: Backend, run_ids: list[str], request: Waiting) -> list[RunResult]:
    deadline, left = time.monotonic() + request.seconds, set(run_ids)
    results: dict[str, RunResult] = {}
    while left:
        # Listening starts before reading, so that no commit falls between the two.
        with backend.desk.followers.stops_of(left) as stops:
            is_over = time.monotonic() >= deadline or backend.closing
            for run_id, head in (await backend.heads.read_all(left)).items():
                has_stopped = head.run.state != RunState.RUNNING
                if has_stopped or is_over or (request.until_undriven and backend.is_undriven(head.run)):
                    with_steps = has_stopped and request.steps
                    results[run_id] = await (
                        _with_steps(backend, run_id) if with_steps else _without_steps(backend, head)
                    )
                    stops.strike(run_id)
            left = left - results.keys()
            if left:  # on a beat that all waits share, so that they share a query
                await asyncio.wait([stops.all_seen], timeout=POLL_SECONDS - time.monotonic() % POLL_SECONDS + 0.002)
    return [results[run_id] for run_id in run_ids]


async def _without_steps(backend: Backend, head: Snapshot) -> RunResult:
    if head.run.asking:
        head = await backend.ledger.history.snapshot(head.run.id, only_blocked=True)
    return await _result(backend, head)


async def _result(backend: Backend, snapshot: Snapshot) -> RunResult:
    run, steps = snapshot
    about, questions = {}, []
    if steps:
        root = steps[0]
        about = {"error": root.error, "files": root.files, "usage": root.usage, **output_fields(root.output)}
        about |= {"budget": budget_of(run, root), "reason": root.reason if root.stopped_by else None}
        pins = [root.pins[it["repo"]] for it in root.merged]
        about["branches"] = [
            Branch(**it, place=pin["place"], pinned=pin["commit"]) for it, pin in zip(root.merged, pins, strict=True)
        ]
    if run.asking:
        graph = await backend.graph(run)
        questions = [question_of(backend.ledger.project, graph, step) for step in steps if step.question]
    return RunResult(
        id=run.id,
        state=run.state,
        name=run.name,
        seq=run.seq,
        undriven=backend.is_undriven(run),
        version=run.version,
        questions=questions,
        **about,
    )


async def whole_run(backend: Backend, run_id: str) -> Snapshot:
    snapshot = await backend.ledger.history.snapshot(run_id)
    if not snapshot.steps:
        raise NotFound(f"the steps of run {run_id!r} are not stored; `waybill replay {run_id} --rebuild` restores them")
    return snapshot


async def _with_steps(backend: Backend, run_id: str) -> RunResult:
    return await described_run(backend, await whole_run(backend, run_id))


async def described_run(backend: Backend, snapshot: Snapshot, only: list[Step] | None = None) -> RunResult:
    """The snapshot has all its steps."""
    run, steps = snapshot
    describer = await describer_of(backend, await backend.graph(run), snapshot)
    result = await _result(backend, snapshot)
    result.steps = describer.steps() if only is None else {step.id: describer.describe(step) for step in only}
    if result.undriven and run.state == RunState.RUNNING:
        result.warnings.append(f"no process drives this run; `waybill resume {run.id}` continues it")
    if backend.is_fleet and not run.outcome:
        team = await backend.team(fresh=True)
        wanted = sorted({step.agent for step in steps if step.agent and not step.closed and step.lane != "owned"})
        result.warnings += filter(None, (service_warning(backend, agent, team) for agent in wanted))
    return result


async def output(backend: Backend, request: OutputRequest) -> Output:
    """The output and files of a completed run, or of one of its finished steps."""
    run, step = await backend.ledger.history.step(request.run_id, request.step_id or "")
    if not step.closed or step.state not in (State.DONE, State.VERIFIED):
        what = f"step {step.id} of run {run.id} is {step.state}" if step.id else f"run {run.id} is {run.state}"
        lack = "has no output" if step.closed else "has no final output yet"
        raise Conflict(f"{what}, so it {lack}{': ' + step.error if step.error else ''}")
    return Output(files=step.files, **output_fields(step.output))
