"""A run, as A2A shows it."""

import asyncio
from urllib.parse import urljoin

from a2a import types as a2a

from waybill.agents.a2a.parts import file_part, part_of
from waybill.artifacts.base import ARTIFACTS_PATH
from waybill.contracts.limits import MAX_A2A_FILE_BYTES
from waybill.contracts.receipt import RunState
from waybill.contracts.values import digest
from waybill.operations.backend import Backend
from waybill.operations.results import OpenQuestion, RunResult

_STATES = {
    RunState.RUNNING: a2a.TaskState.TASK_STATE_WORKING,
    RunState.BLOCKED: a2a.TaskState.TASK_STATE_INPUT_REQUIRED,
    RunState.COMPLETED: a2a.TaskState.TASK_STATE_COMPLETED,
    RunState.FAILED: a2a.TaskState.TASK_STATE_FAILED,
    RunState.CANCELLED: a2a.TaskState.TASK_STATE_CANCELED,
}


def has_ended(run: RunResult) -> bool:
    return run.state not in (RunState.RUNNING, RunState.BLOCKED)


def asked(run: RunResult) -> OpenQuestion | None:
    """One at a time, since a message does not say which question it answers."""
    return run.questions[0] if run.state == RunState.BLOCKED and run.questions else None


def status_of(run: RunResult, context_id: str, news: str | None = None) -> a2a.TaskStatus:
    status, text = a2a.TaskStatus(state=_STATES[run.state]), news or run.error or run.reason
    identity: list[object] = [run.id, text]
    if question := asked(run):
        text = f"{question.text}\n\n{_how_to_answer(question)}"
        identity = [run.id, question.step_id, question.subject, question.expires_at]
        status.message.metadata.update(question.model_dump(include={"step_id", "kind", "options", "form"}))
    if text:
        ids = {"message_id": digest(identity)[:32], "task_id": run.id, "context_id": context_id}
        status.message.MergeFrom(a2a.Message(role=a2a.Role.ROLE_AGENT, parts=[a2a.Part(text=text)], **ids))
    return status


def _how_to_answer(question: OpenQuestion) -> str:
    if not question.form:
        return f"Answer with one of: {', '.join(question.options)}."
    kinds = {name: " or ".join(it.get("choices") or [it.get("type", "string")]) for name, it in question.form.items()}
    if len(kinds) == 1:
        return f"Answer with: {next(iter(kinds.values()))}."
    return f"Answer with a JSON object: {', '.join(f'{name} ({kind})' for name, kind in kinds.items())}."


async def artifacts_of(backend: Backend, run: RunResult, url: str) -> list[a2a.Artifact]:
    """What does not fit in a message is named by its address in the API."""
    if run.state != RunState.COMPLETED:
        return []

    def read(sha256: str) -> bytes:
        with backend.artifacts.open(sha256) as file:
            return file.read()

    def link(name: str, sha256: str) -> a2a.Part:
        return file_part(name, url=urljoin(url, f"{ARTIFACTS_PATH}/{sha256}"))

    if run.output_ref and run.output_ref["size"] > MAX_A2A_FILE_BYTES:
        output = link("output.json", run.output_ref["sha256"])
    else:
        output = part_of(
            await asyncio.to_thread(backend.artifacts.load, run.output_ref) if run.output_ref else run.output
        )
    artifacts, room = [a2a.Artifact(artifact_id="output", name="output", parts=[output])], MAX_A2A_FILE_BYTES
    for name, file in run.files.items():
        if file["size"] > room:
            part = link(name, file["sha256"])
        else:
            part, room = file_part(name, raw=await asyncio.to_thread(read, file["sha256"])), room - file["size"]
        artifacts.append(a2a.Artifact(artifact_id=f"files/{name}", name=name, parts=[part]))
    return artifacts
