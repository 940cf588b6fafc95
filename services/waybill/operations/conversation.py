"""A run's one conversation. It is not stored: each message is a reading of one receipt."""

from typing import Any, Literal

from pydantic import Field
from pydantic_core import from_json

from waybill.contracts.calls import Message
from waybill.contracts.envelope import ORCHESTRATOR
from waybill.contracts.team import COMMANDER, ORGANIZER, USER
from waybill.core.encoding import shorten
from waybill.core.lifecycle import is_caller
from waybill.core.policy import is_planned
from waybill.core.questions import OWN_ROLES, shown, shown_text
from waybill.core.state import Step
from waybill.ledger.history import RECEIPT_PAGE, no_such_run
from waybill.operations.backend import Backend
from waybill.operations.requests import ReceiptsRequest

MAX_TEXT_CHARS = 8_000

Kind = Literal["request", "dispatch", "result", "failure", "review", "question", "answer", "follow_up", "notice"]
_Said = tuple[Kind, str, str | None, str]  # with the speaker, the addressee and the text
_SPOKEN = {"submitted", "queued", "done", "attempt_failed", "sent_back", "asked", "failed", "skipped", "cancelled"}
_SPOKEN |= {"handoff", "replanned", "retry"}


class Utterance(Message):
    seq: int = Field(description="Of its receipt")
    at: str
    speaker: str = Field(description="An agent, `user` or `orchestrator`")
    addressee: str | None = Field(description="Null for a notice")
    kind: Kind
    text: str = Field(description=f"Its middle is left out above {MAX_TEXT_CHARS:,} characters")
    step_id: str | None


class ConversationPage(Message):
    messages: list[Utterance] = Field(description="It may be empty though there is `more`")
    seq: int = Field(description="Of the last receipt that was read; ask again after it")
    more: bool


async def conversation(backend: Backend, request: ReceiptsRequest) -> ConversationPage:
    """A page of who said what to whom in a run: dispatches, results, questions, answers and follow-ups."""
    history = backend.ledger.history
    page = await history.receipt_page(request.run_id, request.after)
    if not page and not request.after:
        raise no_such_run(request.run_id)
    receipts = [from_json(stored.body) for stored in page]
    steps = await history.some_steps(request.run_id, {it["step_id"] or "" for it in receipts if it["kind"] in _SPOKEN})
    parents = {step.parent or "" for step in steps.values() if step.role == "delegate"}
    steps |= await history.some_steps(request.run_id, parents - steps.keys())
    is_asked = bool(page) and (await backend.graph(await history.run(request.run_id))).plan.ask is not None
    reader = _Reader(steps, ORGANIZER if is_asked else ORCHESTRATOR)
    messages = [message for receipt in receipts if (message := reader.read(receipt))]
    seq = page[-1].seq if page else request.after
    return ConversationPage(messages=messages, seq=seq, more=len(page) == RECEIPT_PAGE)


class _Reader:
    """The steps' rows say what was set before this page; within it, they follow the receipts."""

    def __init__(self, steps: dict[str, Step], planner: str) -> None:
        self._steps = steps
        self._planner = planner
        self._users = {step.id for step in steps.values() if step.agent == USER}  # with no commander, its steps too

    def read(self, receipt: dict[str, Any]) -> Utterance | None:
        changes = receipt["changes"]
        if (step := self._steps.get(receipt["step_id"] or "")) is None:
            return None
        for name in changes.keys() & {"agent", "input"}:
            setattr(step, name, changes[name])
        said = self._of_step(step, receipt) if step.id else _of_run(receipt)
        if said is None:
            return None
        kind, speaker, addressee, text = said
        about = {"seq": receipt["seq"], "at": receipt["at"], "step_id": receipt["step_id"]}
        return Utterance(kind=kind, speaker=speaker, addressee=addressee, text=shorten(text, MAX_TEXT_CHARS), **about)

    def _of_step(self, step: Step, receipt: dict[str, Any]) -> _Said | None:
        kind, changes, facts = receipt["kind"], receipt["changes"], receipt["facts"]
        actor, asker = USER if is_caller(receipt["actor"]) else receipt["actor"].partition("@")[0], self._asker(step)
        if step.part in ("reply", "follow_up") and kind == "queued" and "rank" in changes:
            opening = step.id == "commander-1" and self._planner == ORGANIZER
            return "request" if opening else "follow_up", USER, step.agent, shown_text(step.input)
        is_first = kind == "queued" and "rank" in changes
        if (is_first or (kind == "retry" and "agent" in changes)) and not self._is_persons(step):
            return "dispatch", asker, step.agent, f"@{step.agent} {_input_text(step)}"
        if kind == "asked":
            return "question", asker, USER, changes["question"]["text"]
        if kind == "done" and step.part == "reply":  # once it is final, and the hint is out of it
            words = changes.get("output", step.output)
            return ("result", COMMANDER, USER, shown_text(words)) if changes.get("closed") else None
        if kind == "done" and step.agent and "output" in changes and actor != ORCHESTRATOR:
            to = USER if step.part == "merge" else asker
            return "answer" if actor == USER else "result", actor, to, _output_text(step, changes["output"])
        if kind == "done" and "reused" in facts:
            return "notice", ORCHESTRATOR, None, f"the earlier result of {step.id} stands"
        if kind == "attempt_failed" and facts["reason"] != "stopped":
            return "failure", actor, asker, facts["error"]
        if kind == "sent_back":
            problems = "\n".join(f"- {finding['problem']}" for finding in changes["review"]["findings"])
            return "review", ORCHESTRATOR, step.agent, f"@{step.agent} round {changes['review']['round']}:\n{problems}"
        if kind == "handoff":
            return "dispatch", actor, facts["to"], f"@{facts['to']} take over {step.id}"
        if kind in ("failed", "skipped") and step.agent and changes.get("error"):
            return "notice", ORCHESTRATOR, None, f"{step.id} is {receipt['state']}: {changes['error']}"
        return None

    def _is_persons(self, step: Step) -> bool:
        return step.agent == USER or (step.agent == COMMANDER and step.id in self._users)

    def _asker(self, step: Step) -> str:
        if step.role == "delegate":
            parent = self._steps.get(step.parent or "")
            return (parent and parent.agent) or ORCHESTRATOR
        if step.part:
            return {"plan": COMMANDER, "merge": ORCHESTRATOR}.get(step.part, USER)
        return self._planner if is_planned(step) else ORCHESTRATOR


def _of_run(receipt: dict[str, Any]) -> _Said | None:
    kind, facts, error = receipt["kind"], receipt["facts"], receipt["changes"].get("error")
    if kind == "submitted" and (goal := facts["plan"].get("goal")) and not facts["plan"].get("ask"):
        return "request", USER, ORCHESTRATOR, goal
    if kind == "replanned" and not any("part" in step for step in facts["plan"]["steps"]):
        return "notice", ORCHESTRATOR, None, f"the plan is now at version {facts['run']['version']}"
    if receipt["changes"].get("closed"):
        ending = {"done": "COMPLETED"}.get(kind, kind.upper())
        return "notice", ORCHESTRATOR, None, f"the run is {ending}" + (f": {error}" if error else "")
    return None


def _input_text(step: Step) -> str:
    given = dict(step.input or {}).get("data")
    if step.part == "plan" and isinstance(given, dict):
        return "\n".join(f"{key}: {given[key]}" for key in ("request", "failure", "hint") if given.get(key))
    return str(shown(step)["text"]) if step.role in OWN_ROLES else shown_text(step.input)


def _output_text(step: Step, output: Any) -> str:
    data = output.get("data")
    if step.role in ("decision", "budget") and isinstance(data, dict):
        return f"{data.get('choice')} {data.get('detail') or ''}".strip()
    return "approve" if data is True and step.agent == USER else shown_text(output)
