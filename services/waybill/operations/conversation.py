"""A run's one conversation. It is not stored: each message is a reading of one receipt."""

from typing import Any, Literal

from pydantic import Field
from pydantic_core import from_json

from waybill.contracts.calls import Message
from waybill.contracts.envelope import ORCHESTRATOR
from waybill.contracts.team import USER
from waybill.core.encoding import shorten
from waybill.core.questions import OWN_ROLES, shown, shown_text
from waybill.core.state import Step
from waybill.ledger.history import RECEIPT_PAGE, no_such_run
from waybill.operations.backend import Backend
from waybill.operations.requests import ReceiptsRequest

MAX_TEXT_CHARS = 8_000

Kind = Literal["request", "dispatch", "result", "failure", "review", "question", "answer", "follow_up", "notice"]
_Said = tuple[Kind, str, str | None, str]  # with the speaker, the addressee and the text
_SPOKEN = {"submitted", "queued", "done", "attempt_failed", "sent_back", "asked", "failed", "skipped", "cancelled"}
_SPOKEN |= {"handoff", "replanned"}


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
    reader = _Reader(steps | await history.some_steps(request.run_id, parents - steps.keys()))
    messages = [message for receipt in receipts if (message := reader.read(receipt))]
    seq = page[-1].seq if page else request.after
    return ConversationPage(messages=messages, seq=seq, more=len(page) == RECEIPT_PAGE)


class _Reader:
    """The steps' rows say what was set before this page; within it, they follow the receipts."""

    def __init__(self, steps: dict[str, Step]) -> None:
        self._steps = steps
        self._repeated: set[str] = set()  # queued again with nothing new to be told

    def read(self, receipt: dict[str, Any]) -> Utterance | None:
        kind, changes = receipt["kind"], receipt["changes"]
        if (step := self._steps.get(receipt["step_id"] or "")) is None:
            return None
        for name in changes.keys() & {"agent", "input"}:
            setattr(step, name, changes[name])
        if kind in ("retry", "withdrawn", "rerouted", "resumed", "approved", "sent_back") and "agent" not in changes:
            self._repeated.add(step.id)
        elif kind != "queued" and kind != "woke":
            self._repeated.discard(step.id)
        said = (self._of_step(step, receipt) if step.id else _of_run(receipt)) if kind in _SPOKEN else None
        if said is None:
            return None
        about = {"seq": receipt["seq"], "at": receipt["at"], "step_id": receipt["step_id"]}
        return Utterance(
            kind=said[0], speaker=said[1], addressee=said[2], text=shorten(said[3], MAX_TEXT_CHARS), **about
        )

    def _of_step(self, step: Step, receipt: dict[str, Any]) -> _Said | None:
        kind, changes, facts = receipt["kind"], receipt["changes"], receipt["facts"]
        actor, asker = receipt["actor"].partition("@")[0], self._asker(step)
        if kind == "queued" and step.agent != USER and step.id not in self._repeated:
            given = shown(step)["text"] if step.role in OWN_ROLES else shown_text(step.input)
            return "dispatch", asker, step.agent, f"@{step.agent} {given}"
        if kind == "asked":
            return "question", asker, USER, changes["question"]["text"]
        if kind == "done" and step.agent and "output" in changes and actor != ORCHESTRATOR:
            return "answer" if actor == USER else "result", actor, asker, _output_text(step, changes["output"])
        if kind == "done" and "reused" in facts:
            return "notice", ORCHESTRATOR, None, f"the earlier result of {step.id} stands"
        if kind == "attempt_failed" and facts["reason"] != "stopped":
            return "failure", actor, asker, facts["error"]
        if kind == "sent_back":
            problems = "\n".join(f"- {finding['problem']}" for finding in changes["review"]["findings"])
            return "review", ORCHESTRATOR, step.agent, f"@{step.agent} round {changes['review']['round']}:\n{problems}"
        if kind == "handoff":
            return "notice", actor, None, f"hands {step.id} to @{facts['to']}"
        if kind in ("failed", "skipped") and step.agent and changes.get("error"):
            return "notice", ORCHESTRATOR, None, f"{step.id} is {receipt['state']}: {changes['error']}"
        return None

    def _asker(self, step: Step) -> str:
        parent = self._steps.get(step.parent or "") if step.role == "delegate" else None
        return (parent and parent.agent) or ORCHESTRATOR


def _of_run(receipt: dict[str, Any]) -> _Said | None:
    kind, facts, error = receipt["kind"], receipt["facts"], receipt["changes"].get("error")
    if kind == "submitted" and (goal := facts["plan"].get("goal")):
        return "request", USER, ORCHESTRATOR, goal
    if kind == "replanned":
        return "notice", ORCHESTRATOR, None, f"the plan is now at version {facts['run']['version']}"
    if receipt["changes"].get("closed"):
        ending = {"done": "COMPLETED"}.get(kind, kind.upper())
        return "notice", ORCHESTRATOR, None, f"the run is {ending}" + (f": {error}" if error else "")
    return None


def _output_text(step: Step, output: Any) -> str:
    data = output.get("data")
    if step.role in ("decision", "budget") and isinstance(data, dict):
        return f"{data.get('choice')} {data.get('detail') or ''}".strip()
    if data is True and step.agent == USER:
        return "approve"
    return shown_text(output)
