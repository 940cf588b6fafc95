"""In the runner: one remote task for a step, across all the step's attempts."""

import asyncio
import os
import signal
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import PurePosixPath
from typing import Any
from uuid import uuid4

from a2a.types import Message, Part, Role, Task, TaskState
from a2a.utils.errors import TaskNotFoundError

from waybill.agents.a2a.parts import file_part, parsed, part_of, text_of, values_of
from waybill.agents.a2a.remote import Declined, Remote, reach
from waybill.agents.context import Context
from waybill.agents.errors import DelegationFailed, Transient
from waybill.agents.runner.attempt import Attempt
from waybill.agents.runner.failures import Failure
from waybill.contracts.errors import StepError, WaybillError
from waybill.contracts.limits import A2A_OUTAGE_SECONDS, MAX_A2A_FILE_BYTES

_FIRST_LOOK_SECONDS, _SLOWEST_LOOK_SECONDS = 0.05, 2.0
_ENDINGS = {
    TaskState.TASK_STATE_FAILED: "failed",
    TaskState.TASK_STATE_REJECTED: "was rejected",
    TaskState.TASK_STATE_CANCELED: "was cancelled",
    TaskState.TASK_STATE_AUTH_REQUIRED: "needs a login that only its own service can take",
}


@dataclass
class _Notes:
    """The step's checkpoint."""

    message: str = field(default_factory=lambda: str(uuid4()))  # kept before it is sent, so a repeat has the same id
    task: str | None = None
    answers: int = 0
    answered: str | None = None  # an agent may show a question for a moment after it has its answer
    declined: str | None = None


class A2aWork:
    def __init__(self, url: str, token_variable: str | None, output: str) -> None:
        self._url = url
        self._token = os.environ[token_variable].strip() if token_variable else None
        self._wants_json = output == "json"
        self._following: _Following | None = None

    def perform(self, attempt: Attempt, data: Any) -> Any:
        if attempt.function:
            raise StepError(f"the compensation {attempt.function} is a Python function, but the agent is remote")
        signal.signal(signal.SIGUSR1, self._cancel_and_exit)
        try:
            output = asyncio.run(self._perform(attempt, data))
        except Transient as error:
            if error.retry_after is None:
                raise Failure("transient", str(error)) from None
            raise
        finally:
            self._following = None
        return (
            parsed(output) if isinstance(output, str) and (self._wants_json or attempt.purpose == "check") else output
        )

    def tidy(self) -> bool:
        return True

    async def _perform(self, attempt: Attempt, data: Any) -> Any:
        ctx = Context(attempt, attempt.store, attempt.identity, attempt.terms)
        notes = _Notes(**ctx.restore({}))
        async with reach(self._url, self._token) as remote:
            self._following = _Following(remote, ctx, notes)
            return await self._following.result(data)

    def _cancel_and_exit(self, *_: object) -> None:
        """The worker's word that nobody wants the result. This thread may be in any call, so another does it."""

        async def cancel(task_id: str) -> None:
            with suppress(WaybillError, Transient):
                async with reach(self._url, self._token) as remote:
                    await remote.cancel(task_id)

        if self._following and self._following.notes.task:
            thread = threading.Thread(target=asyncio.run, args=[cancel(self._following.notes.task)])
            thread.start()
            thread.join()
        os._exit(0)


class _Following:
    def __init__(self, remote: Remote, ctx: Context, notes: _Notes) -> None:
        self.notes = notes
        self._remote = remote
        self._ctx = ctx

    async def result(self, data: Any) -> Any:
        task = await self._look(self.notes.task) if self.notes.task else None
        if task and task.status.state == TaskState.TASK_STATE_CANCELED:  # as when an earlier attempt timed out
            task, self.notes = None, _Notes()
        if task is None:
            self._save()
            reply = await self._remote.send(self._message(self.notes.message, self._opening(data)))
            if isinstance(reply, Message):
                return self._output([list(reply.parts)])
            task, self.notes.task = reply, reply.id
            self._save()
        pause = _FIRST_LOOK_SECONDS
        while (status := task.status).state != TaskState.TASK_STATE_COMPLETED:
            said = text_of(status.message.parts)
            if status.state in _ENDINGS:
                self._forget()
                raise StepError(f"the remote task {task.id} {_ENDINGS[status.state]}{': ' * bool(said)}{said}")
            question = status.message.message_id or status.timestamp.ToJsonString()
            if status.state == TaskState.TASK_STATE_INPUT_REQUIRED and question != self.notes.answered:
                await self._answer(task, question, said or "The remote agent needs more input.")
                pause = _FIRST_LOOK_SECONDS
            self._ctx.progress(said or f"remote task {task.id}")
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, _SLOWEST_LOOK_SECONDS)
            task = await self._look(task.id)
        replies = [task.status.message, *(each for each in task.history[::-1] if each.role == Role.ROLE_AGENT)]
        last_words = next((list(each.parts) for each in replies if each.parts), [])
        return self._output([list(artifact.parts) for artifact in task.artifacts] or [last_words])

    async def _look(self, task_id: str) -> Task:
        """The task goes on while its agent cannot be reached, so a short outage costs no attempt."""
        deadline = asyncio.get_running_loop().time() + A2A_OUTAGE_SECONDS
        while True:
            try:
                return await self._remote.get(task_id)
            except Transient as error:
                if error.retry_after is not None or asyncio.get_running_loop().time() > deadline:
                    raise
                self._ctx.progress(str(error))
                await asyncio.sleep(_SLOWEST_LOOK_SECONDS / 2)
            except StepError as error:
                if isinstance(error.__cause__, TaskNotFoundError):
                    self._forget()
                    raise StepError(f"the remote agent has lost its task {task_id}; a retry starts another") from None
                raise

    async def _answer(self, task: Task, question: str, text: str) -> None:
        notes = self.notes
        # The question is in the key, since someone may have answered an earlier one at the other end.
        key = f"{notes.message}.{notes.answers}.{question[:128]}"
        try:
            answer = self._ctx.ask(f"{text}\n\n({notes.declined})" if notes.declined else text, key=key)
        except DelegationFailed as error:
            with suppress(WaybillError, Transient):
                await self._remote.cancel(task.id)
            self._forget()
            raise StepError(f"the question of the remote task {task.id} got no answer: {error.error}") from None
        message = self._message(f"{notes.message}.{notes.answers}", [Part(text=answer)])
        message.task_id, message.context_id = task.id, task.context_id
        try:
            await self._remote.send(message)
            notes.answered, notes.declined = question, None
        except Declined as error:
            notes.declined = str(error)
        notes.answers += 1
        self._save()

    def _opening(self, data: Any) -> list[Part]:
        parts, folder = [part_of("" if data is None else data)], self._ctx.folder
        if review := self._ctx.review:
            parts.append(part_of({"review": review._asdict()}))
        files = [path for path in sorted(folder.rglob("*")) if path.is_file()]
        if (size := sum(path.stat().st_size for path in files)) > MAX_A2A_FILE_BYTES:
            raise StepError(f"the step's files have {size} bytes; a message to an A2A agent takes {MAX_A2A_FILE_BYTES}")
        return parts + [file_part(str(path.relative_to(folder)), raw=path.read_bytes()) for path in files]

    def _output(self, artifacts: list[list[Part]]) -> Any:
        values: list[Any] = []
        for parts in artifacts:
            own = values_of(parts)
            values += ["".join(own)] if own and all(isinstance(each, str) for each in own) else own  # streamed pieces
            values += [{"name": part.filename, "url": part.url} for part in parts if part.HasField("url")]
            for part in parts:
                if part.HasField("raw"):
                    self._keep_file(part)
        return values[0] if len(values) == 1 else values or None

    def _keep_file(self, part: Part) -> None:
        name = PurePosixPath(part.filename.replace("\0", "")).name.lstrip(".")[-200:] or "file"
        path, copies = self._ctx.out / name, 1
        while path.exists():
            path = self._ctx.out / f"{(copies := copies + 1)}-{name}"
        path.write_bytes(part.raw)

    def _message(self, message_id: str, parts: list[Part]) -> Message:
        return Message(message_id=message_id, role=Role.ROLE_USER, parts=parts)

    def _save(self) -> None:
        self._ctx.checkpoint(asdict(self.notes))

    def _forget(self) -> None:
        """So that a decision to try the step again starts a new task."""
        self.notes = _Notes()
        self._save()
