"""Python and command agents. Both run in a pool of runners, and differ in what a runner does."""

import os
import shutil
from collections.abc import Awaitable
from pathlib import Path
from typing import Any

from waybill.agents.base import Job, Outcome, Unsuccessful
from waybill.agents.environment import (
    WORKER_LOGIN,
    agent_environment,
    interpreter_environment,
    private_variables,
    secret_names,
)
from waybill.agents.pool import Pool
from waybill.agents.runner_handle import RunnerHandle
from waybill.agents.server_handle import ServerHandle
from waybill.contracts.errors import Refused
from waybill.contracts.limits import MAX_ERROR_CHARS
from waybill.contracts.team import AgentSpec
from waybill.contracts.tools import tool_spec
from waybill.core.encoding import shorten


class PooledAgent:
    def __init__(self, name: str, spec: AgentSpec, team_folder: Path, home: Path) -> None:
        self._name = name
        self._spec = spec
        self._team_folder = team_folder
        self._home = home
        self._pool = Pool(self._launch)

    async def run(self, job: Job) -> Outcome:
        try:
            runner = await self._pool.take()
        except Refused as error:
            return Unsuccessful("error", shorten(str(error), MAX_ERROR_CHARS))
        except OSError as error:
            return Unsuccessful("transient", f"agent {self._name!r}: no process could be started: {error}")
        try:
            return await self._run_in(runner, job)
        finally:
            self._pool.give_back(runner)

    async def close(self) -> None:
        await self._pool.close()

    def _run_in(self, runner: RunnerHandle, job: Job) -> Awaitable[Outcome]:
        return runner.run(job)

    def _variables(self) -> list[str]:
        """The names of those that its runners get, beside the plain ones."""
        return [*self._spec.env, *self._key_variables()]

    def _work(self) -> dict[str, Any]:
        """What its runners do."""
        raise NotImplementedError

    def _check(self) -> None:
        if not self._team_folder.is_dir():
            raise Refused(f"agent {self._name!r}: the team's folder {self._team_folder} does not exist")
        for name in filter(WORKER_LOGIN.fullmatch, [*self._spec.env, *self._key_variables()]):
            raise Refused(f"agent {self._name!r} names {name}, which is the worker's own login; remove it")

    def _key_variables(self) -> list[str]:
        """Those that its entry names for a key or a token."""
        spec = self._spec
        return list(filter(None, [spec.key_env, spec.token_env, *(tool_spec(it).token_env for it in spec.tools)]))

    def _launch(self) -> ServerHandle:
        self._check()
        settings = {"team_folder": str(self._team_folder), "home": str(self._home), **self._work()}
        settings["hidden"] = names = private_variables(self._variables())
        settings["credentials"] = [*secret_names(names), *self._key_variables()]
        return ServerHandle(self._name, settings, interpreter_environment(self._variables()))


class PythonAgent(PooledAgent):
    async def start(self) -> None:
        await self._pool.server()

    def _work(self) -> dict[str, Any]:
        return {"python": self._spec.python}


class InteractiveAgent(PooledAgent):
    async def start(self) -> None:
        self._check()

    def _work(self) -> dict[str, Any]:
        return {"interactive": True}


class CommandAgent(PooledAgent):
    async def start(self) -> None:
        """Only looks for the program. An agent that gets no step costs no process."""
        self._check()
        assert self._spec.command
        program = self._spec.command[0]
        if "/" in program:
            if not shutil.which(self._team_folder / program):
                raise Refused(f"agent {self._name!r}: {self._team_folder / program} is not an executable file")
            return
        folders = os.get_exec_path(agent_environment(()))
        if not any(shutil.which(self._team_folder / folder / program) for folder in folders):
            hint = "; a command is a list, such as [pytest, -q], and is never run by a shell" if " " in program else ""
            if (self._team_folder / program).is_file():
                hint = f"; for the file in the team's folder, write ./{program}"
            raise Refused(f"agent {self._name!r}: the program {program!r} is not on PATH{hint}")

    def _work(self) -> dict[str, Any]:
        spec = self._spec
        return {"command": spec.command, "output": spec.output, "env": list(agent_environment(spec.env))}
