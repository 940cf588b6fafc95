"""Command agents: from an input to a process, and from its exit to an output or a verdict."""

import io
import os
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from waybill.agents.runner.attempt import Attempt
from waybill.agents.runner.execution import Execution
from waybill.agents.runner.failures import Failure
from waybill.agents.runner.hiding import hidden
from waybill.agents.runner.printed import LiveOutput
from waybill.agents.runner.processes import ending
from waybill.agents.runner.relay import SOCKET_VARIABLE, Relay
from waybill.agents.text import as_bytes, as_text
from waybill.agents.wire import Stopped
from waybill.contracts.errors import StepError
from waybill.core.encoding import shorten

_IDENTITY_VARIABLES = ("WAYBILL_RUN_ID", "WAYBILL_STEP_ID", "WAYBILL_ATTEMPT", "WAYBILL_EPOCH")


def step_variables(attempt: Attempt, relay: Relay) -> dict[str, str]:
    """What tells a process its attempt, and lets it call `waybill step`."""
    terms = attempt.terms
    return {
        **dict(zip(_IDENTITY_VARIABLES, map(str, attempt.identity), strict=True)),
        "WAYBILL_ROUND": str(terms["review"]["round"] if terms["review"] else 1),
        "WAYBILL_ALLOWANCE": to_json(terms["allowance"]).decode(),
        **({"WAYBILL_SCHEDULED": terms["scheduled"]} if terms["scheduled"] else {}),
        **attempt.variables(),
        "WAYBILL_STEP_DIR": str(attempt.folder()),
        SOCKET_VARIABLE: str(relay.path),
    }


class CommandWork:
    def __init__(self, command: list[str], output: str, variables: list[str], team_folder: str) -> None:
        self._command = command
        self._team_folder = Path(team_folder)
        self._prints_json = output == "json"
        self._environment = {name: os.environ[name] for name in variables}

    def perform(self, attempt: Attempt, data: Any) -> Any:
        if attempt.function:
            raise StepError(f"the compensation {attempt.function} is a Python function, but the agent is a command")
        checking = attempt.purpose == "check"
        execution = Execution(as_bytes(data), LiveOutput(attempt), keep_stdout=self._prints_json or not checking)
        with attempt.scratch.socket_folder() as folder, Relay(attempt, folder) as relay:
            environment = self._environment | step_variables(attempt, relay)
            try:
                status = execution.run(self._located(), environment, relay, attempt.stop_signal())
            except Stopped:
                self._keep_log(attempt, execution, None)
                raise
        if checking or status:
            self._keep_log(attempt, execution, status)
        if attempt.pause:
            raise attempt.pause
        if status is None:
            return None  # handed off
        if status == 0:
            try:
                return self._verdict(execution) if checking else self._output(execution)
            except StepError:
                self._keep_log(attempt, execution, status)
                raise
        how = f"{self._command[0]} {ending(status)}"
        reason = "crashed" if status < 0 else "transient" if status == os.EX_TEMPFAIL else "error"
        if checking and reason == "error":
            return {"pass": False, "findings": [execution.both_tail.text() or how]}
        tail = execution.stderr_tail.text() or execution.both_tail.text()
        raise Failure(reason, f"{how}: {tail}" if tail else how)

    def tidy(self) -> bool:
        return True

    def _keep_log(self, attempt: Attempt, execution: Execution, status: int | None) -> None:
        attempt.record("log", execution.log.file())
        attempt.record("command", io.BytesIO(to_json({"argv": self._command, "exit_status": status})))

    def _located(self) -> list[str]:
        """A worktree's own copy of a script comes first: the team folder's may go and work in the user's checkout."""
        program, *arguments = self._command
        if "/" in program and not Path(program).exists() and (self._team_folder / program).exists():
            program = str(self._team_folder / program)
        return [program, *arguments]

    def _output(self, execution: Execution) -> Any:
        text = as_text(execution.stdout)
        if not self._prints_json:
            return text
        try:
            return from_json(text.removeprefix("\ufeff"), allow_inf_nan=False)
        except ValueError as error:
            shown = shorten(hidden(text), 500)
            raise StepError(f"the output of {self._command[0]} is not JSON ({error}): {shown!r}") from None

    def _verdict(self, execution: Execution) -> Any:
        """For exit 0. A verdict that the command printed stands, and JSON that cannot be read is no pass."""
        printed = self._output(execution) if execution.stdout.strip() else None
        return printed if isinstance(printed, dict) and "pass" in printed else {"pass": True, "findings": []}
