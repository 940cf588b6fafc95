"""Unit tests of your own agents. Nothing is imitated: the function runs as a real step, on a ledger of its own."""

import asyncio
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from waybill.contracts.errors import WaybillError
from waybill.contracts.receipt import ChainedReceipt, RunState, State
from waybill.core.journal import effect_name
from waybill.operations.results import RunResult
from waybill.sdk.asynchronous import Waybill
from waybill.sdk.teams import Agent, Agents

__all__ = ["AgentFailed", "Trial", "arun_agent", "run_agent"]

_NAME = "tested"  # of the agent, the step and the run


@dataclass(frozen=True)
class Trial:
    output: Any
    error: str | None
    """With the exception's type, message and traceback."""
    state: State
    agent: str | None
    """`tested`, or the agent that it handed the step to."""
    attempts: int
    summary: str | None
    usage: dict[str, float]
    files: dict[str, bytes]
    """What it wrote to `ctx.out`."""
    effects: list[str]
    """The keys of the effects that were recorded as done, in order."""
    questions: list[str]
    receipts: list[ChainedReceipt]


class AgentFailed(WaybillError):
    """The step failed, or waits for an answer that the test did not give."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(trial)
        self.trial = trial

    def __str__(self) -> str:
        trial = self.trial
        return f"no answer is left for: {trial.questions[-1]}" if trial.state == State.BLOCKED else str(trial.error)


def run_agent(
    function: Callable[..., Any] | Agent,
    input: Any = None,
    *,
    agents: Agents | None = None,
    answers: Iterable[Any] = (),
    files: Mapping[str, str | bytes] | None = None,
    **step: Any,
) -> Trial:
    """Runs a plain or async agent to its end. Raises AgentFailed unless the step succeeds.

    `agents` are those that it delegates or hands off to, `answers` are given to its questions in order, and `files`
    are placed in `ctx.folder`. Other keywords are the step's, such as `max_attempts`, `timeout` and `accept`.
    """
    return asyncio.run(arun_agent(function, input, agents=agents, answers=answers, files=files, **step))


async def arun_agent(
    function: Callable[..., Any] | Agent,
    input: Any = None,
    *,
    agents: Agents | None = None,
    answers: Iterable[Any] = (),
    files: Mapping[str, str | bytes] | None = None,
    **step: Any,
) -> Trial:
    """`run_agent`, on the test's own event loop."""
    with tempfile.TemporaryDirectory(prefix="waybill-test-") as folder:
        paths = {name: Path(folder, f"file{number}") for number, name in enumerate(files or {})}
        for name, content in (files or {}).items():
            paths[name].write_bytes(content.encode() if isinstance(content, str) else content)
        team: dict[str, Any] = {"policy": {"approve": []}}
        async with Waybill({**(agents or {}), _NAME: function}, team=team, home=Path(folder, "home")) as waybill:
            inputs = {"input": input} | {path.name: path for path in paths.values()}
            await waybill.submit(_plan(paths, step), inputs, id=_NAME)
            result, questions = await _answered(waybill, list(answers))
            trial = await _trial(waybill, result, questions)
    if result.state != RunState.COMPLETED:
        raise AgentFailed(trial)
    return trial


def _plan(paths: dict[str, Path], options: dict[str, Any]) -> dict[str, Any]:
    """The input goes in as one of the run's, so that no `{{` in it is read as a template."""
    step: dict[str, Any] = {"id": _NAME, "agent": _NAME, "input": "{{ inputs.input }}", "retry_delay": "1ms"}
    if paths:
        step["files"] = {name: f"{{{{ inputs.{path.name} }}}}" for name, path in paths.items()}
    inputs = {"input": {"type": "json"}} | {path.name: {"type": "file"} for path in paths.values()}
    return {"inputs": inputs, "on_failure": "abort_plan", "steps": [step | options]}


async def _answered(waybill: Waybill, answers: list[Any]) -> tuple[RunResult, list[str]]:
    asked = []
    while (result := await waybill.wait(_NAME, steps=True)).questions:
        asked.append(result.questions[0].text)
        if not answers:
            break
        await waybill.answer(_NAME, result.questions[0].step_id, answers.pop(0))
    return result, asked


async def _trial(waybill: Waybill, result: RunResult, questions: list[str]) -> Trial:
    step, receipts = (result.steps or {})[_NAME], await waybill.receipts(_NAME)
    await waybill.client.fetch_output(step)
    done = (each.facts["key"] for each in receipts if each.kind == "call" and each.facts["state"] == "done")
    return Trial(
        output=step.output,
        error=step.error,
        state=State.BLOCKED if result.questions else step.state,
        agent=step.agent,
        attempts=step.attempts,
        summary=step.summary,
        usage=step.usage,
        files={name: await waybill.read(file) for name, file in step.files.items()},
        effects=[effect_name(key) for key in done if key.startswith(("effect:", "shared:"))],
        questions=questions,
        receipts=receipts,
    )
