"""One answer for many failed steps."""

from collections.abc import Sequence
from typing import NamedTuple

from waybill.contracts.errors import Refused
from waybill.contracts.limits import PAGE_STEPS
from waybill.core.commands import Answer
from waybill.core.state import Step
from waybill.operations.backend import Backend


class Decision(NamedTuple):
    step_id: str  # the step that it is about
    asked: Step
    risk: str | None  # why trying again is for a person who names this very step


def is_within(step_id: str, holder_id: str) -> bool:
    return not holder_id or step_id == holder_id or step_id.startswith(tuple(holder_id + mark for mark in "[.:"))


def open_decisions(steps: Sequence[Step], holder_id: str = "") -> list[Decision]:
    """Those that a person is asked, about the holder or a step within it. The BLOCKED steps are enough to find them."""
    by_id, found = {step.id: step for step in steps}, []
    for step in steps:
        if step.role == "decision" and step.question and is_within(step.parent or "", holder_id):
            about, risk = by_id[step.parent or ""], None
            if step.effect or about.open_effects:
                risk = "the outcome of an effect is unknown"
            elif about.unsafe:
                risk = "it is not safe to repeat"
            found.append(Decision(about.id, step, risk))
    return found


async def answer_all(backend: Backend, decisions: Sequence[Decision], text: str) -> dict[str, Refused]:
    """The refusals, by step. Each answer is bound to its own question, so none can reach a newer one."""
    refused: dict[str, Refused] = {}
    for first in range(0, len(decisions), PAGE_STEPS):
        page = decisions[first : first + PAGE_STEPS]
        commits = [backend.desk.commit([Answer(each.asked.run_id, each.asked.id, text)]) for each in page]
        try:
            for decision, commit in zip(page, commits, strict=True):
                for refusal in await commit:
                    refused[decision.step_id] = refusal
        finally:
            for commit in commits:
                commit.cancel()
    return refused
