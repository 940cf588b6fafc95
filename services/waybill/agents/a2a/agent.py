"""In the worker: an `a2a:` agent's runners."""

import asyncio
import os
import signal
from contextlib import suppress
from typing import Any

from waybill.agents.base import Job, Outcome
from waybill.agents.kinds import PooledAgent
from waybill.agents.runner_handle import RunnerHandle, despite_cancel
from waybill.contracts.errors import Refused
from waybill.contracts.limits import A2A_CANCEL_SECONDS
from waybill.extras import require_extra


class A2aAgent(PooledAgent):
    async def start(self) -> None:
        self._check()

    def _check(self) -> None:
        super()._check()
        require_extra("a2a", f"agent {self._name!r}")
        if name := self._spec.token_env:
            token, lead = os.environ.get(name, "").strip(), f"agent {self._name!r}: 'token_env' names {name}"
            if not token:
                raise Refused(f"{lead}, which is not set")
            if not (token.isascii() and token.isprintable()):
                raise Refused(f"{lead}, which is not printable ASCII")

    def _work(self) -> dict[str, Any]:
        return {"a2a": self._spec.a2a, "token_env": self._spec.token_env, "output": self._spec.output}

    async def _run_in(self, runner: RunnerHandle, job: Job) -> Outcome:
        """The remote task outlives an attempt that another will follow, and no other."""
        running = asyncio.create_task(runner.run(job))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            if job.is_unwanted and not running.done():
                runner.usable = False
                with suppress(ProcessLookupError):
                    os.kill(runner.pid, signal.SIGUSR1)
                await asyncio.wait([running], timeout=A2A_CANCEL_SECONDS)
            raise
        finally:
            running.cancel()
            await despite_cancel(running)
