"""The way from the `ctx` of an in-process agent to its job: no socket, and usable from any thread."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any

from waybill.agents.base import Job
from waybill.agents.context import AsyncContext
from waybill.agents.errors import Stopped
from waybill.agents.runner_handle import answer_to
from waybill.agents.waiting import OnLoop
from waybill.contracts.errors import StepError


class OwnLink:
    """Made on the worker's loop. Once stopped, each use raises Stopped, which is all that can end a thread."""

    def __init__(self, job: Job) -> None:
        self.has_raised = False
        self._job = job
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()
        self._is_stopped = False
        self._one_at_a_time = asyncio.Lock()  # the ledger orders an attempt's calls by their numbers
        self._open: set[asyncio.Task[Any]] = set()

    def stop(self) -> None:
        self._is_stopped = True
        for task in self._open:
            task.cancel()

    def tell(self, *message: Any) -> None:
        match message:
            case "usage", amounts:  # what was spent counts, stopped or not
                self._loop.call_soon_threadsafe(lambda: self._job.add_usage(**amounts))
            case "progress", text:
                self._job.set_progress(text)
            case "transfer", seconds:
                self._loop.call_soon_threadsafe(self._job.stop_clock, seconds)
        if self._is_stopped:
            raise self._stopped()

    def ask(self, *message: Any) -> Any:
        """A `call` blocks for its answer; `start` gives a future of it."""
        kind, call = message
        if kind == "call" and threading.get_ident() == self._loop_thread:
            raise StepError("a plain ctx would block the event loop here; declare the agent with `async def`")
        answer = asyncio.run_coroutine_threadsafe(self._call(call), self._loop)
        return answer if kind == "start" else self._result(answer)

    def _result(self, answer: Future[Any]) -> Any:
        try:
            return answer.result()
        except CancelledError:
            raise self._stopped() from None

    def _stopped(self) -> Stopped:
        self.has_raised = True
        return Stopped()

    async def _call(self, call: dict[str, Any]) -> Any:
        task = asyncio.current_task()
        assert task
        if self._is_stopped:
            if call.get("outcome") != "done":
                raise asyncio.CancelledError
            task.cancel()  # at its first wait: an effect that did happen is reported, though no answer will come
            return await answer_to(self._job, call)
        self._open.add(task)
        try:
            async with self._one_at_a_time:
                return (await answer_to(self._job, call)).model_dump()
        finally:
            self._open.discard(task)


class _Unthreaded(OnLoop):
    """Calls that waited in the loop's executor could fill it, and the ledger needs it to answer them."""

    async def block(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.shield(asyncio.wrap_future(function("start", *arguments[1:])))


class OwnAsyncContext(AsyncContext):
    _waiting = _Unthreaded()
