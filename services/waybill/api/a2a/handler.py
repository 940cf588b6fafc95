"""A2A's methods, as operations of one request's caller."""

import asyncio
import io
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import Any, NoReturn

from a2a import types as a2a
from a2a.server.context import ServerCallContext
from a2a.server.events.event_queue import Event
from a2a.server.request_handlers.request_handler import RequestHandler
from a2a.utils import errors
from a2a.utils.proto_utils import validate_proto_required_fields
from pydantic import ValidationError
from starlette.requests import Request

from waybill.agents.a2a.parts import text_of
from waybill.api.a2a.served import ServedPlan
from waybill.api.a2a.tasks import artifacts_of, asked, has_ended, status_of
from waybill.api.service import backend_of, caller_of, perform_for
from waybill.contracts.errors import Conflict, Denied, NotFound, Refused, Unavailable, WaybillError
from waybill.contracts.limits import MAX_A2A_FILE_BYTES
from waybill.contracts.receipt import RunState, State
from waybill.contracts.values import digest
from waybill.operations import table
from waybill.operations.requests import (
    AnswerRequest,
    ReceiptsRequest,
    RunRequest,
    StatusRequest,
    SubmitRequest,
    WaitRequest,
    refusal,
)
from waybill.operations.results import RunResult

_NEWS_SECONDS = 0.5
_NEWS_STEPS = 10  # named in one update


class PlanHandler(RequestHandler):
    def __init__(self, plan: ServedPlan, request: Request, url: str) -> None:
        self.for_http: WaybillError | None = None  # what A2A leaves to HTTP to say: no permission, or no service
        self._plan = plan
        self._request = request
        self._url = url

    async def on_message_send(self, params: a2a.SendMessageRequest, context: ServerCallContext) -> a2a.Task:
        with self._as_a2a():
            run = await self._take(params)
            while run.state == RunState.RUNNING and not params.configuration.return_immediately:
                if await self._request.is_disconnected():
                    break
                run = await self._wait(run.id, 10)
            return await self._task(run)

    async def on_message_send_stream(
        self, params: a2a.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with self._as_a2a():
            async for event in self._follow(await self._take(params)):
                yield event

    async def on_subscribe_to_task(
        self, params: a2a.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with self._as_a2a():
            if has_ended(run := await self._run(params.id)):
                raise errors.UnsupportedOperationError(f"task {run.id} has ended; get it instead")
            async for event in self._follow(run):
                yield event

    async def on_get_task(self, params: a2a.GetTaskRequest, context: ServerCallContext) -> a2a.Task:
        with self._as_a2a():
            return await self._task(await self._run(params.id))

    async def on_cancel_task(self, params: a2a.CancelTaskRequest, context: ServerCallContext) -> a2a.Task:
        with self._as_a2a():
            self._plan.context_of(params.id)
            try:
                await perform_for(self._request, table.CANCEL, RunRequest(run_id=params.id))
            except Conflict as error:
                raise errors.TaskNotCancelableError(str(error)) from None
            return await self._task(await self._wait(params.id, 10))

    async def _no_push(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.PushNotificationNotSupportedError

    on_create_task_push_notification_config = on_get_task_push_notification_config = _no_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _no_push

    async def on_list_tasks(self, params: a2a.ListTasksRequest, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("tasks are runs, and `waybill status` lists them")

    async def on_get_extended_agent_card(self, params: Any, context: ServerCallContext) -> NoReturn:
        raise errors.UnsupportedOperationError("there is only the public card")

    async def _take(self, params: a2a.SendMessageRequest) -> RunResult:
        validate_proto_required_fields(params)
        if params.configuration.HasField("task_push_notification_config"):
            raise errors.PushNotificationNotSupportedError
        return await (self._answer if params.message.task_id else self._start)(params.message)

    async def _start(self, message: a2a.Message) -> RunResult:
        backend, inputs = await backend_of(self._request, table.SUBMIT.role), self._plan.inputs(message)
        if (size := sum(len(part.raw) for part in message.parts)) > MAX_A2A_FILE_BYTES:
            raise Refused(f"the message's files have {size} bytes; the limit is {MAX_A2A_FILE_BYTES}")
        for part in message.parts:
            if part.HasField("url"):
                raise errors.ContentTypeNotSupportedError("no address is fetched; send the file's bytes")
            if part.HasField("raw"):
                if (name := self._plan.file_input(part)) in inputs:
                    raise Refused(f"the input {name} is given twice")
                stored = await asyncio.to_thread(backend.artifacts.put, io.BytesIO(part.raw))
                inputs[name] = {"name": PurePosixPath(part.filename).name or name, **stored}
        run_id = self._plan.task_id(caller_of(self._request).actor, message, inputs)
        with suppress(Conflict):  # a repeat, after the plan has changed
            await perform_for(
                self._request, table.SUBMIT, SubmitRequest(id=run_id, plan=self._plan.graph.data, inputs=inputs)
            )
        return await self._run(run_id)

    async def _answer(self, message: a2a.Message) -> RunResult:
        run, text = await self._run(message.task_id), text_of(message.parts)
        if message.context_id not in ("", self._plan.context_of(run.id)):
            raise Refused(f"task {run.id} belongs to another context")
        question, key = asked(run), digest([caller_of(self._request).actor, message.message_id, text])[:32]
        # With no question, the core refuses all but a repeat of an answer that it has taken.
        answer = AnswerRequest(
            run_id=run.id,
            step_id=question.step_id if question else run.id,
            subject=question.subject if question else None,
            text=text,
            key=key,
        )
        try:
            await perform_for(self._request, table.ANSWER, answer)
        except (NotFound, Conflict):
            if question:
                raise
            raise errors.UnsupportedOperationError(f"task {run.id} is {run.state}, and waits for no input") from None
        return await self._run(run.id)

    async def _follow(self, run: RunResult) -> AsyncGenerator[Event]:
        task, seq = await self._task(run), run.seq
        ids = {"task_id": task.id, "context_id": task.context_id}
        yield task
        while run.state == RunState.RUNNING:
            run = await self._wait(run.id, _NEWS_SECONDS)
            if run.state != RunState.RUNNING:
                for artifact in (await self._task(run)).artifacts:
                    yield a2a.TaskArtifactUpdateEvent(artifact=artifact, last_chunk=True, **ids)  # type: ignore[arg-type]
                yield a2a.TaskStatusUpdateEvent(status=status_of(run, task.context_id), **ids)
            elif run.seq > seq:
                page = await perform_for(self._request, table.TRANSITIONS, ReceiptsRequest(run_id=run.id, after=seq))
                seq, states = page.seq, {it.step_id: it.state for it in page.transitions if it.step_id}
                news = [f"{step_id}: {state}" for step_id, state in states.items() if state != State.PENDING]
                if news:
                    status = status_of(run, task.context_id, "\n".join(news[-_NEWS_STEPS:]))
                    yield a2a.TaskStatusUpdateEvent(status=status, **ids)

    async def _run(self, task_id: str) -> RunResult:
        self._plan.context_of(task_id)
        return await perform_for(self._request, table.STATUS, StatusRequest(run_id=task_id, steps=False))

    async def _wait(self, task_id: str, seconds: float) -> RunResult:
        if (await backend_of(self._request, "read")).closing:
            raise Unavailable(f"the server is stopping; task {task_id} is kept")
        return await perform_for(self._request, table.WAIT, WaitRequest(run_id=task_id, seconds=seconds))

    async def _task(self, run: RunResult) -> a2a.Task:
        context_id = self._plan.context_of(run.id)
        artifacts = await artifacts_of(await backend_of(self._request, "read"), run, self._url)
        return a2a.Task(id=run.id, context_id=context_id, status=status_of(run, context_id), artifacts=artifacts)

    @contextmanager
    def _as_a2a(self) -> Iterator[None]:
        try:
            yield
        except (Denied, Unavailable) as error:
            self.for_http = error
            kind = errors.InvalidRequestError if isinstance(error, Denied) else errors.InternalError
            raise kind(str(error)) from None
        except NotFound as error:
            raise errors.TaskNotFoundError(str(error)) from None
        except ValidationError as error:
            raise errors.InvalidParamsError(str(refusal(error))) from None
        except WaybillError as error:
            raise errors.InvalidParamsError(str(error)) from None
