"""One agent's runners: forked when steps wait, reused newest first, retired when idle."""

import asyncio
from collections import deque
from collections.abc import Callable

from waybill.agents.runner_handle import RunnerHandle
from waybill.agents.server_handle import ServerHandle
from waybill.contracts.limits import RUNNER_IDLE_SECONDS

_FORKS_AT_ONCE = 4  # short steps free their runners sooner than more could be forked
_FORK_TRIES = 3
# To wake a process that has slept costs more than a quick step does. So quick steps take turns on a few runners.
_WARM_RUNNERS = 4
_QUICK_SECONDS = 0.0003
_QUICK_SHARE = 0.6  # of the last ten or so, since a busy machine makes any step look slow now and then
_STALL_SECONDS = 0.002  # if no runner is freed in two such spans, twice as many may work


class Pool:
    def __init__(self, launch: Callable[[], ServerHandle]) -> None:
        self._launch = launch
        self._servers: list[ServerHandle] = []  # the last one forks; earlier ones see their runners out
        self._idle: deque[RunnerHandle] = deque()
        self._untouched = 0  # how many at the bottom of `_idle` have not worked since the timer was set
        self._timer: asyncio.TimerHandle | None = None
        self._waiting: deque[asyncio.Future[RunnerHandle]] = deque()
        self._growing: set[asyncio.Task[None]] = set()
        self._busy = 0
        self._freed = 0
        self._quick_share = 1.0
        self._room = _WARM_RUNNERS  # how many may work at once while steps are quick
        self._stall_timer: asyncio.TimerHandle | None = None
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
            waiter: asyncio.Future[RunnerHandle] = asyncio.get_running_loop().create_future()
            self._waiting.append(waiter)
            self._hand_out()
            try:
                runner = await waiter
            except asyncio.CancelledError:
                if waiter.done() and not waiter.cancelled() and not waiter.exception():
                    self.give_back(waiter.result())
                raise
            if runner.usable:  # it may have died while idle, or on its way here
                return runner
            self._busy -= 1

    def give_back(self, runner: RunnerHandle) -> None:
        self._busy -= 1
        self._freed += 1
        self._room = max(self._room - 1, _WARM_RUNNERS)
        if runner.attempts > 1 or not runner.usable:  # any step is slow in a process that has just been forked
            self._quick_share += ((runner.worked_seconds < _QUICK_SECONDS) - self._quick_share) / 10
        self._add(runner)

    async def close(self) -> None:
        self._closed = True
        for timer in filter(None, (self._timer, self._stall_timer)):
            timer.cancel()
        for server in self._servers:
            server.close()
        for server in self._servers:
            await server.wait()
        if self._growing:
            await asyncio.wait(self._growing)

    def _add(self, runner: RunnerHandle) -> None:
        if runner.usable:
            self._idle.append(runner)
            if self._timer is None:
                self._set_timer()
        self._hand_out()

    def _hand_out(self) -> None:
        while self._idle and self._wants_another():
            self._busy += 1
            self._waiting.popleft().set_result(self._idle.pop())
            self._untouched = min(self._untouched, len(self._idle))
        if self._wants_another():
            for _ in range(min(len(self._waiting), _FORKS_AT_ONCE) - sum(not task.done() for task in self._growing)):
                task = asyncio.create_task(self._grow())
                self._growing.add(task)
                task.add_done_callback(self._growing.discard)
        if self._waiting and self._stall_timer is None and self._quick_share >= _QUICK_SHARE:
            self._watch_for_stall(None)

    def _someone_waits(self) -> bool:
        while self._waiting and self._waiting[0].done():
            self._waiting.popleft()
        return bool(self._waiting)

    def _wants_another(self) -> bool:
        return (self._busy < self._room or self._quick_share < _QUICK_SHARE) and self._someone_waits()

    def _watch_for_stall(self, freed: int | None) -> None:
        """The first span proves nothing, since the loop itself may have been busy throughout."""
        self._stall_timer = None
        if freed == self._freed:
            self._room = 2 * self._busy + _WARM_RUNNERS
            self._hand_out()
        elif self._someone_waits():
            self._stall_timer = asyncio.get_running_loop().call_later(_STALL_SECONDS, self._watch_again)

    def _watch_again(self) -> None:
        self._stall_timer = asyncio.get_running_loop().call_later(_STALL_SECONDS, self._watch_for_stall, self._freed)

    async def _grow(self) -> None:
        failures = 0
        while self._wants_another():
            try:
                self._add(await (await self.server()).fork())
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
