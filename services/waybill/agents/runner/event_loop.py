"""A runner's loop for async functions. It lasts across attempts, so that a module's clients stay usable."""

import asyncio
import threading
import time
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_WIND_DOWN_SECONDS = 0.1
_THREAD_NAME = "waybill-executor"


class EventLoop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._new_executor()

    def run(self, awaitable: Awaitable[Any]) -> Any:
        return self._loop.run_until_complete(awaitable)

    def tidy(self) -> bool:
        """Ends the tasks and idle threads that the attempt left. False if a task will not end."""
        if tasks := asyncio.all_tasks(self._loop):
            for task in tasks:
                task.cancel()
            try:
                self.run(asyncio.wait(tasks, timeout=_WIND_DOWN_SECONDS))
            except BaseException:
                return False
            if asyncio.all_tasks(self._loop):
                return False
        if threading.active_count() > 1:
            self._executor.shutdown(wait=False)
            deadline = time.monotonic() + _WIND_DOWN_SECONDS
            for thread in threading.enumerate():
                if thread.name.startswith(_THREAD_NAME):
                    thread.join(deadline - time.monotonic())
            self._new_executor()
        return True

    def _new_executor(self) -> None:
        self._executor = ThreadPoolExecutor(thread_name_prefix=_THREAD_NAME)
        self._loop.set_default_executor(self._executor)
