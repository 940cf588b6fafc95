"""One agent's steps, as a member of the team needs to see them."""

from typing import Any, Literal

from pydantic import Field
from pydantic_core import from_json

from waybill.contracts.calls import Message
from waybill.contracts.envelope import Count, Id
from waybill.contracts.errors import NotFound, Refused, nearest
from waybill.contracts.fields import Document, QueueName
from waybill.contracts.receipt import State
from waybill.core.encoding import shorten
from waybill.core.questions import shown_text
from waybill.operations.backend import Backend
from waybill.operations.requests import RunRequest

_INPUT_CHARS = 300
_ENDINGS = {
    "done": "its result was recorded",
    "handoff": "it handed the step off",
    "suspended": "it waits for an answer, or for work that it delegated",
    "revoked": "it was revoked, because the step was cancelled or a new plan version replaced it",
    "lease_expired": "it was revoked, because its lease expired",
    "timed_out": "it was revoked, because it ran out of time",
    "interrupted": "the process that drove its run ended",
}


class WorkRequest(Document):
    agent: QueueName
    limit: int = Field(default=20, ge=1, le=1_000)


class WorkItem(Message):
    run_id: str
    step_id: str
    lane: Literal["queued", "mailed", "owned"] = Field(description="Only a step that is `mailed` can be accepted")
    title: str | None
    input: str = Field(description="Shortened")
    reason: str | None = Field(description="What a queued step waits for")
    driver: str = Field(description="Empty on a fleet")
    undriven: bool


class WorkList(Message):
    steps: list[WorkItem] = Field(description="Those in the mailbox first, by priority and then age")


class AttemptRequest(RunRequest):
    step_id: Id
    epoch: Count
    after: Count = Field(default=0, description="A `seq` from before the attempt, to spare reading the run's start")


class AttemptResult(Message):
    ended_by: str | None = Field(description="The kind of the receipt that closed it; null if it is open or unknown")
    why: str | None
    state: State = Field(description="Of the step, now")
    error: str | None
    title: str | None
    goal: str | None = Field(description="The run's")
    checks: list[dict[str, Any]] = Field(description="What the step's output must pass")


def check_interactive(agent: str, agents: dict[str, dict[str, Any]]) -> None:
    if agent not in agents:
        raise NotFound(f"the team has no agent {agent!r}{nearest(agent, agents)}")
    if not agents[agent].get("interactive"):
        raise Refused(f"agent {agent!r} is not for a session; declare one with `interactive: true`")


async def list_work(backend: Backend, request: WorkRequest) -> WorkList:
    """An agent's steps that are ready or under way."""
    found = []
    for run, step in await backend.ledger.holders.steps_of(request.agent, request.limit):
        node = (await backend.graph(run)).nodes.get(step.node)
        assert step.lane
        found.append(
            WorkItem(
                run_id=run.id,
                step_id=step.id,
                lane=step.lane,
                title=node.spec.title if node else None,
                input=shorten(shown_text(step.input), _INPUT_CHARS),
                reason=step.reason or (step.line and f"waits for {step.line}"),
                driver=run.driver,
                undriven=backend.is_undriven(run),
            )
        )
    return WorkList(steps=found)


async def show_attempt(backend: Backend, request: AttemptRequest) -> AttemptResult:
    """Whether an attempt has ended, and why, from the receipts."""
    ending = await _ending(backend, request)
    run, step = await backend.ledger.history.step(request.run_id, request.step_id)
    graph = await backend.graph(run)
    node = graph.nodes.get(step.node)
    checks = node.spec.accept if node and step.role in ("step", "item") else []
    return AttemptResult(
        ended_by=ending and ending["kind"],
        why=ending and (ending["facts"].get("error") or _ENDINGS.get(ending["kind"], ending["kind"])),
        state=step.state,
        error=step.error,
        title=node.spec.title if node else None,
        goal=graph.plan.goal,
        checks=[check.model_dump(by_alias=True, exclude_none=True) for check in checks],
    )


async def _ending(backend: Backend, request: AttemptRequest) -> Any:
    has_begun = False
    async for page in backend.ledger.history.receipts(request.run_id, request.after):
        for receipt in (from_json(stored.body) for stored in page):
            if receipt["step_id"] == request.step_id:
                has_begun = has_begun or receipt["changes"].get("epoch") == request.epoch
                if has_begun and receipt["changes"].get("lane", "owned") != "owned":
                    return receipt
    return None
