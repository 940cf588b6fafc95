"""The worker's end of one runner."""

import asyncio
import math
from collections.abc import Callable
from functools import cache
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from waybill.agents.base import HandedOff, Job, Outcome, Succeeded, Unsuccessful
from waybill.agents.runner.processes import ending
from waybill.agents.terms import terms_of
from waybill.agents.wire import Decoder, Message, pack
from waybill.artifacts.remote import place_of
from waybill.contracts.calls import Call, CallAnswer
from waybill.contracts.limits import STOP_GRACE_SECONDS
from waybill.core.encoding import clean

_OUTCOMES: dict[str, type[Outcome]] = {"succeeded": Succeeded, "unsuccessful": Unsuccessful, "handed_off": HandedOff}


async def despite_cancel(future: asyncio.Future[Any]) -> None:
    """Waits to the end, and only then passes a cancellation on."""
    cancelled = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled


@cache
def _calls() -> TypeAdapter[Call]:
    return TypeAdapter(Call)


def order_of(job: Job) -> tuple[Any, ...]:
    """What an `Attempt` is made from."""
    request, body = job.request, job.request.body
    identity = (request.run_id, request.step_id, body.attempt, job.epoch)
    terms = terms_of(body)
    if request.traceparent:
        terms["traced"] = True
    return identity, terms, request.input_ref, body.files, body.purpose, body.function


def outcome_of(ending: Message) -> Outcome:
    kind, *fields = ending
    return _OUTCOMES[kind](*fields)


async def answer_to(job: Job, data: Any) -> CallAnswer:
    try:
        call = _calls().validate_python(data)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return CallAnswer(outcome="refused", error="; ".join(problems))
    try:
        return await job.call(call)
    except Exception as error:  # the agent must not wait for ever
        return CallAnswer(outcome="refused", error=clean(f"{call.op} failed: {error}"))


class RunnerHandle(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self, kill: Callable[[int], None]) -> None:
        self.pid = 0
        self.usable = False
        self.attempts = 0
        self.worked_seconds = math.inf  # on its last attempt
        self.born = asyncio.Event()  # set too if it never will be
        self._kill = kill
        self._loop = asyncio.get_running_loop()
        self._decoder = Decoder()
        self._job: Job | None = None
        self._outcome: asyncio.Future[Outcome] | None = None
        self._call: asyncio.Task[None] | None = None
        self._prints = False  # so it runs a process, and listens for `stop`
        self._stopping = False
        self._dead: asyncio.Future[None] = self._loop.create_future()

    async def run(self, job: Job) -> Outcome:
        self._transport.write(pack(("run", place_of(job.request), *order_of(job))))
        self._job, self._prints = job, False
        self.attempts += 1
        self._outcome = self._loop.create_future()
        try:
            return await self._outcome
        except asyncio.CancelledError:
            self.usable = False
            if self._prints and not self._transport.is_closing():
                await self._let_it_stop()
            raise
        finally:
            try:
                if self._call and not self._call.done():
                    self._call.cancel()
                    self.usable = False
                if not self.usable:
                    self.kill()
                    await despite_cancel(self._dead)
            finally:
                self._job = self._outcome = self._call = None

    async def _let_it_stop(self) -> None:
        """The log of what hung, and the last of what it spent, would be lost with the runner."""
        if self._call:
            self._call.cancel()
        self._outcome = self._loop.create_future()
        self._stopping = True
        self._transport.write(pack(("stop",)))
        await asyncio.wait([self._outcome], timeout=STOP_GRACE_SECONDS)

    def kill(self) -> None:
        self.usable = False
        if not self._dead.done():
            self._kill(self.pid)

    def retire(self) -> None:
        """It takes no further attempt."""
        self.usable = False
        if self._job is None:
            self.kill()

    def started(self, pid: int) -> None:
        self.pid = pid
        self.usable = True
        self.born.set()

    def died(self, status: int | None) -> None:
        """It is dead, with all that it started."""
        self.usable = False
        self._transport.abort()
        self._dead.set_result(None)
        if status is None or status < 0:
            self._end(Unsuccessful("crashed", f"the agent's process {ending(status)}"))
        else:
            self._end(Unsuccessful("error", f"the agent's process {ending(status)} before it gave a result"))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        """A running attempt ends in `died`, which knows the cause."""
        self.born.set()
        if self.pid:
            self.retire()

    def data_received(self, data: bytes) -> None:
        try:
            for message in self._decoder.feed(data):
                self._hear(message)
        except (ValueError, TypeError, LookupError):
            self._end(Unsuccessful("error", "the agent wrote to a file descriptor that is Waybill's own"))
            self.kill()

    def _hear(self, message: Message) -> None:
        match self._job, message:
            case None, _:
                self.kill()
            case _, ["end", reusable, outcome, seconds]:
                self.usable, self.worked_seconds = self.usable and reusable, float(seconds)
                self._end(outcome_of(outcome))
            case job, ["call", call] if job:
                if self._outcome and not self._outcome.done() and not self._stopping:
                    self._call = self._loop.create_task(self._answer(job, call))
            case job, ["usage", amounts] if job:
                job.add_usage(**amounts)
            case job, ["transfer", float(seconds)] if job:
                job.stop_clock(seconds)
            case job, ["progress", text] if job:
                job.set_progress(text)
            case job, ["output", str(tail)] if job:
                self._prints = True
                job.set_output(tail)
            case job, ["span", str(name), float(seconds), dict(attributes), str() | None as error] if job:
                job.add_span(name, seconds, attributes, error)
            case job, ["record", name, file] if job:
                job.add_record(name, file)
            case _:
                raise ValueError(message)

    def _end(self, outcome: Outcome) -> None:
        if self._outcome and not self._outcome.done():
            self._outcome.set_result(outcome)

    async def _answer(self, job: Job, data: Any) -> None:
        answer = await answer_to(job, data)
        if not self._transport.is_closing():
            self._transport.write(pack(("answer", answer.model_dump())))
