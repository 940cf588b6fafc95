"""One agent's runners: forked when steps wait, reused newest first, retired when idle."""

import asyncio
from collections import deque
from collections.abc import Callable

from waybill.agents.runner_handle import RunnerHandle
from waybill.agents.server_handle import ServerHandle
from waybill.contracts.limits import RUNNER_IDLE_SECONDS

_FORKS_AT_ONCE = 4  # short steps free their runners sooner than more could be forked
_FORK_TRIES = 3


class Pool:
    def __init__(self, launch: Callable[[], ServerHandle]) -> None:
        self._launch = launch
        self._servers: list[ServerHandle] = []  # the last one forks; earlier ones see their runners out
        self._idle: deque[RunnerHandle] = deque()
        self._untouched = 0  # how many at the bottom of `_idle` have not worked since the timer was set
        self._timer: asyncio.TimerHandle | None = None
        self._waiting: deque[asyncio.Future[RunnerHandle]] = deque()
        self._growing: set[asyncio.Task[None]] = set()
        self._closed = False

    async def server(self) -> ServerHandle:
        """A fork server that has loaded the agent. One that was lost is replaced."""
        if self._closed:
            raise ConnectionError("the worker is stopping")
        if not self._servers or self._servers[-1].retired:
            self._servers = [*(server for server in self._servers if not server.ended), self._launch()]
        server = self._servers[-1]
        await server.loaded()
        return server

    async def take(self) -> RunnerHandle:
        while True:
            runner = self._idle.pop() if self._idle else await self._next_free()
            self._untouched = min(self._untouched, len(self._idle))
            if runner.usable:  # it may have died while idle, or on its way here
                return runner

    async def _next_free(self) -> RunnerHandle:
        waiter: asyncio.Future[RunnerHandle] = asyncio.get_running_loop().create_future()
        self._waiting.append(waiter)
        if sum(not task.done() for task in self._growing) < _FORKS_AT_ONCE:
            task = asyncio.create_task(self._grow())
            self._growing.add(task)
            task.add_done_callback(self._growing.discard)
        try:
            return await waiter
        except asyncio.CancelledError:
            if waiter.done() and not waiter.cancelled() and not waiter.exception():
                self.give_back(waiter.result())
            raise

    def give_back(self, runner: RunnerHandle) -> None:
        if not runner.usable:
            return
        if self._someone_waits():
            self._waiting.popleft().set_result(runner)
            return
        self._idle.append(runner)
        if self._timer is None:
            self._set_timer()

    async def close(self) -> None:
        self._closed = True
        if self._timer:
            self._timer.cancel()
        for server in self._servers:
            server.close()
        for server in self._servers:
            await server.wait()
        if self._growing:
            await asyncio.wait(self._growing)

    def _someone_waits(self) -> bool:
        while self._waiting and self._waiting[0].done():
            self._waiting.popleft()
        return bool(self._waiting)

    async def _grow(self) -> None:
        failures = 0
        while self._someone_waits():
            try:
                self.give_back(await (await self.server()).fork())
                failures = 0
            except Exception as error:  # whatever it is, the steps must not wait for ever
                failures += 1  # a fork server that was just killed is no fault of the waiting steps
                if not isinstance(error, OSError) or failures == _FORK_TRIES:
                    while self._someone_waits():
                        self._waiting.popleft().set_exception(error)

    def _set_timer(self) -> None:
        self._untouched = len(self._idle)
        self._timer = asyncio.get_running_loop().call_later(RUNNER_IDLE_SECONDS, self._retire_idle)

    def _retire_idle(self) -> None:
        for _ in range(self._untouched):
            self._idle.popleft().kill()
        self._timer = None
        if self._idle:
            self._set_timer()
