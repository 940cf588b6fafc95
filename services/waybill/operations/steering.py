"""What a person does to a run. Each returns the run as it is afterwards."""

import time

from waybill.contracts.errors import Conflict, Refused
from waybill.core.commands import Answer, Cancel, Command, SetBudget
from waybill.operations.backend import Backend
from waybill.operations.deciding import answer_all, open_decisions
from waybill.operations.describing import budget_of
from waybill.operations.open_questions import HELPER_ROLES
from waybill.operations.reading import status
from waybill.operations.requests import AnswerRequest, BudgetRequest, RunRequest, StatusRequest
from waybill.operations.results import Answered, RunResult

_REPEATS = ("retry", "reassign", "done")


async def answer(backend: Backend, request: AnswerRequest) -> Answered:
    """Answer a step's question with one of its options, which a remark may follow, or with its form.

    The id of a for_each, or of one of its items, stands for all the decisions that are open beneath it.
    """
    head = await backend.heads.read(request.run_id)  # an unknown run is named as such
    if backend.is_undriven(head.run):
        await _refuse_if_lapsed(backend, request)
    command = Answer(request.run_id, request.step_id, request.text, request.verdict, request.subject, request.key)
    try:
        await backend.orchestrator.command(command, backend.ledger.project)
        answered, left = [request.step_id], dict[str, str]()
    except Refused as refusal:
        answered, left = await _answer_beneath(backend, request, refusal)
    return Answered(**dict(await _after(backend, request)), answered=answered, left=left)


async def _refuse_if_lapsed(backend: Backend, request: AnswerRequest) -> None:
    """No timer fires in a run that nobody drives, and that must not keep an approval open past its time."""
    _, steps = await backend.ledger.history.snapshot(request.run_id, only_blocked=True)
    for step in steps:
        is_named = request.step_id == step.id or (step.role in HELPER_ROLES and request.step_id == step.parent)
        if is_named and step.question and step.role not in ("decision", "budget") and (step.wake_at or 0) < time.time():
            raise Conflict(
                f"the time to answer step {request.step_id} has passed; "
                f"`waybill resume {request.run_id}` applies its fallback"
            )


async def _answer_beneath(
    backend: Backend, request: AnswerRequest, refusal: Refused
) -> tuple[list[str], dict[str, str]]:
    _, steps = await backend.ledger.history.snapshot(request.run_id, only_blocked=True)
    found = open_decisions(steps, request.step_id)
    if not found or request.verdict or request.subject or any(each.step_id == request.step_id for each in found):
        raise refusal
    repeats = request.text.strip().partition(" ")[0].lower() in _REPEATS
    left = {each.step_id: f"{each.risk}; answer it by its own id" for each in found if each.risk and repeats}
    refused = await answer_all(backend, [each for each in found if each.step_id not in left], request.text)
    left |= {step_id: str(why) for step_id, why in refused.items()}
    if len(left) == len(found):
        step_id, why = next(iter(left.items()))
        raise Refused(f"no decision beneath {request.step_id} takes this answer. {step_id}: {why}")
    return [each.step_id for each in found if each.step_id not in left], left


async def set_budget(backend: Backend, request: BudgetRequest) -> RunResult:
    """Replace some limits of a run or of a step. What waited for them goes on."""
    await backend.ledger.history.step(request.run_id, request.step_id or "")  # what is unknown is named as such
    result = await _steer(backend, request, SetBudget(request.run_id, request.step_id or "", request.limits))
    run, root = await backend.ledger.history.step(request.run_id, "")  # which a RUNNING result is made without
    result.usage, result.budget = root.usage, budget_of(run, root)
    return result


async def cancel(backend: Backend, request: RunRequest) -> RunResult:
    """Stop a run and all its steps."""
    return await _steer(backend, request, Cancel(request.run_id))


async def _steer(backend: Backend, request: RunRequest, command: Command) -> RunResult:
    await backend.orchestrator.command(command, backend.ledger.project)
    return await _after(backend, request)


async def _after(backend: Backend, request: RunRequest) -> RunResult:
    return await status(backend, StatusRequest(run_id=request.run_id, steps=False))
