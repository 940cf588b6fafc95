"""What a person does to a run. Each returns the run as it is afterwards."""

from waybill.core.commands import Answer, Cancel, Command
from waybill.operations.backend import Backend
from waybill.operations.reading import status
from waybill.operations.requests import AnswerRequest, RunRequest, StatusRequest
from waybill.operations.results import RunResult


async def answer(backend: Backend, request: AnswerRequest) -> RunResult:
    """Answer a step's question with one of its options, which a remark may follow."""
    await backend.heads.read(request.run_id)  # an unknown run is named as such
    command = Answer(request.run_id, request.step_id, request.text, request.verdict, request.subject)
    return await _steer(backend, command)


async def cancel(backend: Backend, request: RunRequest) -> RunResult:
    """Stop a run and all its steps."""
    return await _steer(backend, Cancel(request.run_id))


async def _steer(backend: Backend, command: Command) -> RunResult:
    await backend.orchestrator.command(command, backend.ledger.project)
    return await status(backend, StatusRequest(run_id=command.run_id, steps=False))
