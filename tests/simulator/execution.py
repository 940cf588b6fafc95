"""One run of an agent's function, `async def agent(input, ctx)`, with the real `ctx` and its journal."""

import pkgutil
from collections import Counter
from collections.abc import Awaitable
from contextvars import Context
from functools import cache
from types import coroutine

from pydantic import TypeAdapter
from waybill.agents.base import HandedOff, Succeeded, Unsuccessful
from waybill.agents.context import AsyncContext
from waybill.agents.errors import DelegationFailed, HandingOff, Transient
from waybill.agents.terms import terms_of
from waybill.contracts.calls import Call
from waybill.contracts.errors import StepError
from waybill.worker.job import AttemptJob


@cache
def _call_type():
    return TypeAdapter(Call)


@coroutine
def _suspend():
    return (yield)


class Ctx(AsyncContext):
    """Also has `sleep`, the `outside` world and its own `execution`."""

    def __init__(self, execution):
        request, world = execution.request, execution.world
        self._waiting = self.execution = execution
        self.sleep = execution.sleep
        self.outside = world.outside
        identity = (request.run_id, request.step_id, request.body.attempt, execution.epoch)
        super().__init__(execution, world.artifacts, identity, terms_of(request.body))


class Execution:
    """What really happened, whatever the ledger says. It is also the link and the way of waiting of its `ctx`."""

    def __init__(self, worker, attempt):
        self.worker, self.world = worker, worker.world
        self.request, self.epoch = attempt.request, attempt.epoch
        self.task_id, self.agent = self.request.task_id, attempt.agent
        self.started_at, self.timeout_seconds = self.world.clock.awake, attempt.timeout_seconds
        self.ending = None  # done, error, transient, handoff, timeout, stopped or died
        self.output = self.retry_after = None
        self.files = {}
        self.usage = Counter()
        self.calls = []
        self.holding = []  # the journal's names for the effects that it is inside
        self._attempt = attempt
        self._summary = self._handoff = None
        self._counts = Counter()
        self._context = Context()
        self._coroutine = None
        self.world.executions.append(self)
        self.world.emit("started", self)
        worker.later(0, self.resume, None)

    def __repr__(self):
        return f"{self.task_id} by {self.agent}@{self.worker} under epoch {self.epoch}"

    def resume(self, value):
        if self.ending:
            return
        self._coroutine = self._coroutine or self._run()
        try:
            self._context.run(self._coroutine.send, value)
        except GeneratorExit:
            pass  # it was killed for what it spent
        except StopIteration as stop:
            ending, outcome = stop.value
            self._end(ending)
            self.worker.finish(self._attempt, outcome)

    def kill(self, ending):
        if not self.ending:
            self._end(ending)
            self.close()

    def close(self):
        self.ending = self.ending or "abandoned"
        if self._coroutine and not self._coroutine.cr_running:
            self._context.run(self._coroutine.close)

    def _end(self, ending):
        self.ending = ending
        self.worker.awaiting = {asked: each for asked, each in self.worker.awaiting.items() if each is not self}
        self.world.emit("ended", self)

    async def _run(self):
        named, store = self.request.body.function, self.world.artifacts
        function = pkgutil.resolve_name(named) if named else self.world.functions[self.agent]
        try:
            self.output = store.keep(await function(store.load(self.request.input_ref), Ctx(self)))
        except HandingOff:
            return "handoff", HandedOff(*self._handoff)
        except Transient as error:
            self.retry_after = error.retry_after
            return "transient", Unsuccessful("transient", str(error), error.retry_after)
        except (StepError, DelegationFailed) as error:  # any other is a mistake in the test, and is not hidden
            return "error", Unsuccessful("error", str(error))
        return "done", Succeeded(self.output, self.files, self._summary)

    async def sleep(self, seconds):
        self.worker.later(seconds, self.resume, None)
        await _suspend()

    async def perform(self, action):
        result = action()
        return await result if isinstance(result, Awaitable) else result

    async def block(self, _ask, _verb, fields):
        if self.ending:
            raise GeneratorExit  # a killed process sends no last word
        call = _call_type().validate_python(fields)
        self.calls.append(call)
        self.worker.awaiting[self.worker.protocol.call(self._attempt, call)] = self
        self.world.emit("called", self, call)
        answer = await _suspend()
        self.world.emit("answered", self, call, answer)
        return answer.model_dump()

    def ask(self, verb, name):
        if verb == "hold":
            self.holding.append(name)
            return True
        self._counts[name] += 1
        return self._counts[name]

    def tell(self, verb, *said):
        if verb == "release":
            self.holding.remove(*said)
        elif verb == "usage":
            self.usage.update(*said)
            AttemptJob(self._attempt, self.worker.protocol, {}).add_usage(**said[0])
            if self.ending:
                raise GeneratorExit
        elif verb == "handoff":
            self._handoff = said
        elif verb == "summary":
            (self._summary,) = said
