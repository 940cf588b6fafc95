"""What a job finally says about a row."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from waybill.batches.answers import Answer
from waybill.batches.job import Stage
from waybill.batches.taxonomy import SEPARATOR
from waybill.batches.worksheet import Outcome

Status = Literal["labelled", "abstained", "empty", "missing"]


class Verdict(NamedTuple):
    status: Status
    reason: str
    labels: Sequence[str] = ()
    confidence: float | None = None
    stage: str = ""


def is_confident(answer: Answer, stage: Stage) -> bool:
    return bool(answer.labels) and (answer.confidence or 0) >= stage.min_confidence


def verdict_of(outcome: Outcome, stages: Sequence[Stage]) -> Verdict:
    if outcome.stage is None:
        return Verdict("empty", "the row has no text")
    answer, stage = outcome.answer, stages[outcome.stage]
    if answer is None or answer.problem:
        return Verdict("missing", (answer and answer.problem) or "no batch with it has finished", stage=stage.id)
    if is_confident(answer, stage):
        return Verdict("labelled", answer.reason, answer.labels, answer.confidence, stage.id)
    reason = answer.reason or "the agent abstained"
    if answer.labels:
        reason = f"below min_confidence {stage.min_confidence:g} for {f'{SEPARATOR} '.join(answer.labels)}: {reason}"
    return Verdict("abstained", reason, (), answer.confidence, stage.id)
