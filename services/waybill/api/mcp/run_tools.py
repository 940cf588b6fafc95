"""The tools for starting runs and looking at them."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from waybill.api.mcp.tools import Tool, page
from waybill.contracts.fields import Document, RunId
from waybill.contracts.receipt import RunState, State
from waybill.core.encoding import shorten, text_of
from waybill.operations import table
from waybill.operations.digest import LeftOut
from waybill.operations.requests import (
    AnswerRequest,
    ListRequest,
    Nothing,
    OutputRequest,
    ReceiptsRequest,
    RunRequest,
    StatusRequest,
    WaitRequest,
)
from waybill.operations.results import Output, RunResult, StepResult
from waybill.operations.workplace import Workplace

WaitSeconds = Annotated[float, Field(ge=0, le=45, description="How long to wait")]
_STEPS, _RECEIPTS, _EXCERPT_CHARS = 30, 60, 300


class Submission(Document):
    plan: dict[str, Any] = Field(
        description="{goal, steps: [{id, agent, input, wait_for, for_each, repo, writes, accept}], output}. A step "
        "waits for the one before it, unless wait_for is []. A string may hold {{ inputs.NAME }}, "
        "{{ steps.ID.output }} or {{ item }}. accept lists checks: {agent: NAME} or {expect: TEMPLATE}. "
        "The agent `user` is a person's approval."
    )
    inputs: dict[str, Any] = {}
    id: RunId | None = Field(default=None, description="The same id is the same run, so a repeat is safe")


class Looking(RunRequest):
    wait_seconds: WaitSeconds = 0


class Fetching(OutputRequest):
    offset: int = Field(default=0, ge=0)


class Answering(RunRequest):
    step_id: str
    answer: str = Field(min_length=1, description="One of its options, or its form's values")
    subject: str = Field(description="The question's, from get_run")


class RunTools:
    def __init__(self, place: Workplace) -> None:
        self._place = place
        self._call = place.client.call

    def tools(self, *, answers: bool) -> list[Tool]:
        looks = (self.list_agents, self.list_runs, self.get_run, self.get_output, self.get_receipts)
        acts = [self.submit_plan, self.cancel_run, *[self.answer_question] * answers]
        return [*(Tool(each, read_only=True) for each in looks), *map(Tool, acts)]  # type: ignore[arg-type]

    async def list_agents(self, given: Nothing) -> Any:
        """The team's agents, which plans, delegations and hand-offs name."""
        team = await self._call(table.TEAM_SHOW, given)
        shown = ("python", "command", "model", "cli", "a2a", "interactive", "capabilities")
        agents = {name: {key: spec[key] for key in shown if key in spec} for name, spec in team.agents.items()}
        return {"agents": agents, "repos": team.repos}

    async def submit_plan(self, given: Submission) -> Any:
        """Start a run of a plan. It returns at once; follow it with get_run."""
        return {"run_id": await self._place.submit(given.plan, given.inputs, given.id)}

    async def list_runs(self, given: Nothing) -> Any:
        """The newest runs."""
        runs = (await self._call(table.OVERVIEW, ListRequest())).runs
        return [run.model_dump(exclude_none=True, include={"id", "name", "state", "created_at"}) for run in runs]

    async def get_run(self, given: Looking) -> Any:
        """A run's state, its steps, and what it asks of a person. With wait_seconds, it first waits for the run to
        stop."""
        if given.wait_seconds:
            await self._place.drive(given.run_id, only_own=True)
            await self._call(table.WAIT, WaitRequest(run_id=given.run_id, seconds=given.wait_seconds))
        found = await self._call(table.RUN_DIGEST, RunRequest(run_id=given.run_id))
        if 0 < sum(some.count for some in found.left_out) <= _STEPS - len(found.steps or ()):
            return _run(await self._call(table.STATUS, StatusRequest(run_id=given.run_id)))
        return _run(found, found.left_out)

    async def get_output(self, given: Fetching) -> str:
        """The whole output of a completed run, or of one finished step."""
        result = await self._call(table.OUTPUT, OutputRequest(run_id=given.run_id, step_id=given.step_id))
        await self._place.client.fetch_output(result)
        return page(result.output, given.offset, "get_output")

    async def get_receipts(self, given: ReceiptsRequest) -> Any:
        """Who did what in a run, in order. Ask again with the last seq for more."""
        receipts = (await self._call(table.RECEIPTS, given)).receipts[:_RECEIPTS]
        return [each.model_dump(exclude={"run_id", "changes", "facts", "hash"}, exclude_none=True) for each in receipts]

    async def cancel_run(self, given: RunRequest) -> Any:
        """Stop a run and all its steps."""
        return _run(await self._call(table.CANCEL, given))

    async def answer_question(self, given: Answering) -> Any:
        """Answer what a run asks of a person. Give only what your user has told you to."""
        request = AnswerRequest(run_id=given.run_id, step_id=given.step_id, text=given.answer, subject=given.subject)
        result = await self._call(table.ANSWER, request)
        await self._place.drive(given.run_id)
        return _run(result)


def _run(run: RunResult, left_out: Sequence[LeftOut] = ()) -> dict[str, Any]:
    about = run.model_dump(include={"id", "state", "error", "reason", "usage", "warnings"}, exclude_defaults=True)
    if run.state == RunState.COMPLETED:
        about |= _output(run, 4_000)
    if run.questions:
        fields = {"step_id", "kind", "options", "form", "subject"}
        about["waits_for_a_person"] = [
            each.model_dump(include=fields, exclude_none=True) | {"text": shorten(each.text, 500)}
            for each in run.questions[:5]
        ]
    steps = list((run.steps or {}).items())
    if len(steps) > _STEPS or left_out:
        about["step_counts"] = counts = Counter(step.state for _, step in steps)
        for some in left_out:
            counts[some.state] += some.count
        steps.sort(key=lambda each: (not each[1].error, each[1].final, each[1].state == State.PENDING))
    return about | ({"steps": {name: _step(step) for name, step in steps[:_STEPS]}} if steps else {})


def _step(step: StepResult) -> dict[str, Any]:
    said = {name: getattr(step, name) for name in ("state", "agent", "progress", "reason", "error")}
    shown = {name: shorten(text, _EXCERPT_CHARS) for name, text in said.items() if text}
    return shown | (_output(step, _EXCERPT_CHARS) if step.state in (State.DONE, State.VERIFIED) else {})


def _output(holder: Output, chars: int) -> dict[str, Any]:
    text, files = text_of(holder.output), {"files": list(holder.files)[:5]} if holder.files else {}
    if holder.output_ref or len(text) > chars:
        return {"output": f"{'' if holder.output_ref else text[:chars]}… (get_output gives it all)", **files}
    return {"output": holder.output, **files}
