"""Agents that are callables of the program that embeds Waybill: async ones on its loop, plain ones in threads."""

import asyncio
import contextvars
import inspect
import pkgutil
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from waybill.agents.base import Job, Outcome, Succeeded, Unsuccessful
from waybill.agents.own_link import OwnAsyncContext, OwnLink
from waybill.agents.runner.attempt import Attempt
from waybill.agents.runner.function import Function
from waybill.agents.runner.outcomes import after_error, after_return
from waybill.agents.runner.scratch import Scratch
from waybill.agents.runner_handle import despite_cancel, order_of, outcome_of
from waybill.agents.wire import Message
from waybill.artifacts.remote import place_of
from waybill.contracts.errors import Refused, StepError
from waybill.contracts.limits import MAX_INLINE_BYTES
from waybill.contracts.team import Team
from waybill.core.encoding import encode

T = TypeVar("T")
Functions = dict[str, Callable[..., Any]]
Running = dict[str, asyncio.Task[Message]]  # by task id


def in_process_agents(team: Team, functions: Functions, home: Path) -> "dict[str, InProcessAgent | Unserved]":
    """One for each external agent of the team. Raises Refused for a callable that is no agent."""
    running: Running = {}  # shared, since a step may pass to another agent
    return {
        name: InProcessAgent(name, functions[name], spec.concurrency, home, running)
        if name in functions
        else Unserved(name)
        for name, spec in team.agents.items()
        if spec.external
    }


class InProcessAgent:
    """Nothing can be killed here. So `run`, when cancelled, asks the function to stop, and ends only once it has."""

    def __init__(self, name: str, function: Callable[..., Any], threads: int, home: Path, running: Running) -> None:
        try:
            self._function = Function(f"agent {name!r}", function)
        except StepError as error:
            raise Refused(str(error)) from None
        except ValueError as error:
            raise Refused(f"agent {name!r}: {error}; wrap it in a lambda") from None
        self._home = str(home)
        self._scratch = Scratch(str(home), secrets.token_hex(4))
        self._threads = ThreadPoolExecutor(threads, f"waybill-{name}")
        self._running = running
        self._context = contextvars.copy_context()

    async def start(self) -> None:
        pass

    async def close(self) -> None:
        self._threads.shutdown(wait=False)

    async def run(self, job: Job) -> Outcome:
        task_id = job.request.task_id
        # The orchestrator gives up on an attempt that will not stop, and may then grant the next.
        while earlier := self._running.get(task_id):
            await asyncio.wait([earlier])
        link = OwnLink(job)
        attempt = Attempt(link, (self._home, place_of(job.request)), self._scratch, *order_of(job))
        work = self._running[task_id] = asyncio.create_task(self._perform(job, attempt), context=self._context.copy())
        work.add_done_callback(lambda _: self._running.pop(task_id))
        try:
            return outcome_of(await asyncio.shield(work))
        except asyncio.CancelledError:
            link.stop()
            work.cancel()
            await _end_of(work)
            outcome = None if work.cancelled() else outcome_of(work.result())
            if isinstance(outcome, Succeeded) and not (self._function.is_async or link.has_raised):
                return outcome  # the thread never learnt of it, so its work is whole
            raise
        finally:
            link.stop()  # for threads and tasks that the function left behind

    async def _perform(self, job: Job, attempt: Attempt) -> Message:
        try:
            function = self._function
            if attempt.function:
                function = Function(attempt.function, pkgutil.resolve_name(attempt.function))
            if function.is_async:
                is_light = "data" in job.request.input_ref and not job.request.body.files
                data = attempt.open() if is_light else await asyncio.to_thread(attempt.open)
                result = function.call(attempt, data, OwnAsyncContext)
            else:
                result, ending = await self._in_thread(_call_plainly, function, attempt)
                if ending:
                    return ending
                if (task := asyncio.current_task()) and task.cancelling():
                    task.cancel()  # the thread outlasted the first
            output = function.checked(await result)
            if attempt.has_folder or len(encode(output)) > MAX_INLINE_BYTES:
                return await self._in_thread(after_return, attempt, output)
            return after_return(attempt, output)
        except KeyboardInterrupt:
            raise  # it is meant for the program
        except BaseException as error:
            return after_error(attempt, error)
        finally:
            attempt.close()

    async def _in_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        """It outlasts a cancellation."""
        context = contextvars.copy_context()
        future = asyncio.get_running_loop().run_in_executor(self._threads, context.run, work, *arguments)
        await _end_of(future)
        return future.result()


def _call_plainly(function: Function, attempt: Attempt) -> tuple[Any, Message | None]:
    """Either something to await, as from `lambda text: fetch(text)`, or the attempt's ending."""
    try:
        result = function.call(attempt, attempt.open())
        if inspect.isawaitable(result):
            return result, None
        return None, after_return(attempt, function.checked(result))
    except BaseException as error:  # a future cannot carry StopIteration
        return None, after_error(attempt, error)


async def _end_of(future: asyncio.Future[Any]) -> None:
    with suppress(asyncio.CancelledError):
        await despite_cancel(future)


class Unserved:
    """An external agent where no outside worker can reach: its steps fail, rather than wait for ever."""

    def __init__(self, name: str) -> None:
        self._why = (
            f"agent {name!r} is external: submit the plan to a fleet that its worker is connected to, "
            "or give its function to `Waybill(agents=...)`"
        )

    async def start(self) -> None:
        raise Refused(self._why)

    async def run(self, job: Job) -> Outcome:
        return Unsuccessful("error", self._why)

    async def close(self) -> None:
        pass
