"""`ask` and `say`."""

import secrets
from typing import Annotated, Any

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.envelope import Id
from waybill.contracts.errors import Conflict, NotFound, Refused, nearest
from waybill.contracts.fields import Document, RunId
from waybill.contracts.limits import (
    ASK_BUDGET_COST_USD,
    ASK_BUDGET_TOKENS,
    MAX_ATTACHMENTS,
    MAX_MESSAGE_CHARS,
    PAGE_STEPS,
)
from waybill.contracts.plan import Budget
from waybill.contracts.receipt import State
from waybill.contracts.team import COMMANDER, ORGANIZER, USER, Team
from waybill.core import policy, talk
from waybill.core.commands import Say
from waybill.core.encoding import clean
from waybill.core.state import Step
from waybill.operations.backend import Backend
from waybill.operations.pricing import lacks_a_price
from waybill.operations.reading import whole_run
from waybill.operations.requests import RunRequest, SubmitRequest, new_run_id
from waybill.operations.results import Submitted
from waybill.operations.submitting import submit

NO_COMMANDER = """the team has no commander. Add one to its file, and a 'description' to each other agent:

agents:
  commander:
    model: anthropic:claude-sonnet-5-5"""


class AskRequest(Document):
    goal: str
    id: RunId = Field(default_factory=new_run_id, description="The same id, goal and files are the same run")
    files: list[dict[str, Any]] = Field(
        default=[], max_length=MAX_ATTACHMENTS, description="Each is `name`, `sha256` and `size`; upload it first"
    )
    budget: Budget = Field(default_factory=Budget, description="For the commander, the organizer and all steps")
    approve_plans: bool = Field(default=False, description="A person approves each plan before it runs")


class SayRequest(RunRequest):
    text: str
    to: Id | None = Field(default=None, description="An agent, for its latest step, or a step. Default: the commander")
    key: Annotated[str, Field(pattern=r"^[!-~]{1,64}$")] = Field(
        default_factory=lambda: secrets.token_hex(8), description="The same key is the same message"
    )


class Said(Message):
    id: str
    step_id: str = Field(description="The step that answers")
    seq: int = Field(description="The answer is in the conversation after this receipt")


def check_commander(team: Team) -> None:
    if COMMANDER not in team.agents:
        raise Refused(NO_COMMANDER)


def checked_words(text: str) -> str:
    if not text.strip():
        raise Refused("the message is empty")
    if len(text) > MAX_MESSAGE_CHARS:
        raise Refused(f"the message has {len(text):,} characters; the limit is {MAX_MESSAGE_CHARS:,}. Attach a file")
    if clean(text) != text:
        raise Refused("the message is not valid UTF-8")
    return text


async def ask(backend: Backend, request: AskRequest) -> Submitted:
    """Start a run from a goal: the commander answers, or has the organizer plan it. Safe to repeat with an `id`."""
    goal, team = checked_words(request.goal), await backend.team(fresh=True)
    check_commander(team)
    if ORGANIZER not in team.agents:
        raise Refused("the team needs an 'organizer' too, since its commander has no model for one to share")
    names = [str(file.get("name")) for file in request.files]
    for name in {name for name in names if names.count(name) > 1}:
        raise Refused(f"two attachments are named {name!r}; rename one")
    budget = request.budget.model_dump(exclude_none=True)
    plan = talk.first_plan(goal, len(names), _bounded(budget, team), approve_plans=request.approve_plans)
    files = {f"file_{number}": file for number, file in enumerate(request.files, 1)}
    try:
        return await submit(backend, SubmitRequest(id=request.id, plan=plan, inputs={"request": goal, **files}))
    except Conflict:  # its plan has grown since
        run, root = await backend.ledger.history.step(request.id, "")
        had = (await backend.graph(run)).data
        inputs = {name: dict(value).get("data") for name, value in root.inputs.items()}
        has_same_options = had.get("ask") == plan["ask"] and budget.items() <= had.get("budget", {}).items()
        if inputs != {"request": goal, **files} or not has_same_options:
            how = "Give a new --id, or follow up with `waybill say`"
            raise Conflict(f"run {run.id!r} exists with another goal, files or options. {how}") from None
        return Submitted(id=run.id)


def _bounded(budget: dict[str, float], team: Team) -> dict[str, float]:
    """A model writes the plan, so nobody has seen what it will spend."""
    if budget.keys() & {"cost_usd", "tokens"}:
        return budget
    is_priced = not any(lacks_a_price(spec) for spec in team.agents.values())
    return budget | ({"cost_usd": ASK_BUDGET_COST_USD} if is_priced else {"tokens": ASK_BUDGET_TOKENS})


async def say(backend: Backend, request: SayRequest) -> Said:
    """Follow up with a run's commander, or with one agent in its existing context. Safe to repeat with a `key`."""
    text, team, history = checked_words(request.text), await backend.team(fresh=True), backend.ledger.history
    run = await history.run(request.run_id)
    if len((await backend.graph(run)).nodes) > PAGE_STEPS:  # each message compiles the plan again, within a commit
        raise Refused(f"the plan of run {run.id!r} has more than {PAGE_STEPS:,} steps, and takes no messages")
    step_id = None
    if request.to in (None, COMMANDER):
        check_commander(team)
    else:
        step_id = _addressed(request.to or "", (await whole_run(backend, run.id)).steps, team).id
    await backend.orchestrator.command(Say(run.id, request.key, text, step_id), backend.ledger.project)
    steps = (await backend.graph(await history.run(run.id))).plan.steps
    answering = next((step.id for step in steps if step.part and step.part.key == request.key), None)
    if answering is None:
        raise Conflict(f"run {run.id!r} took the message, but a newer plan version has dropped it")
    _, step = await history.step(run.id, answering)
    return Said(id=run.id, step_id=answering, seq=step.position)


def _addressed(name: str, steps: list[Step], team: Team) -> Step:
    worked = [it for it in steps if policy.is_planned(it) and it.agent not in (None, USER) and it.attempts]
    worked = [it for it in worked if it.state != State.SUPERSEDED]
    found = [it for it in worked if it.agent == name] or [it for it in worked if it.id == name]
    if not found:
        known = sorted({it.agent or "" for it in worked} - {ORGANIZER})
        raise NotFound(f"no agent or step {name!r} has worked in this run{nearest(name, known)}")
    step = max(found, key=lambda it: it.epoch)
    spec = team.agents.get(step.agent or "")
    if spec is None or spec.kind not in ("model", "cli"):
        raise Refused(f"agent {step.agent!r} keeps no conversation; only the team's model and coding agents do")
    return step
