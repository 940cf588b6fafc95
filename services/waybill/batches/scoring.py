"""Labels against true ones."""

from collections import Counter
from collections.abc import Iterable, Sequence

from waybill.batches.answers import Answer
from waybill.contracts.calls import Message


class LabelScore(Message):
    precision: float
    recall: float
    f1: float
    support: int


class Threshold(Message):
    min_confidence: float
    precision: float
    coverage: float  # the share of the stage's rows that it would label


class Scores(Message):
    rows: int
    macro_f1: float
    micro_f1: float
    labels: dict[str, LabelScore]
    thresholds: dict[str, Threshold | None] = {}  # for each stage that gave labels


def score(pairs: Iterable[tuple[Sequence[str], Sequence[str]]]) -> Scores:
    """Each pair is the given labels and the true ones, so a row with no label counts against recall.

    The macro mean is over the labels that are given or true somewhere.
    """
    hits, given, true, rows = Counter[str](), Counter[str](), Counter[str](), 0
    for said, truth in pairs:
        hits.update(set(said).intersection(truth))
        given.update(said)
        true.update(truth)
        rows += 1
    labels = {name: _label_score(hits[name], given[name], true[name]) for name in sorted(given | true)}
    macro = sum(each.f1 for each in labels.values()) / len(labels)
    micro = _label_score(hits.total(), given.total(), true.total()).f1
    return Scores(rows=rows, macro_f1=macro, micro_f1=micro, labels=labels)


def _label_score(hits: int, given: int, true: int) -> LabelScore:
    return LabelScore(
        precision=hits / (given or 1), recall=hits / (true or 1), f1=2 * hits / (given + true), support=true
    )


def threshold(pairs: Iterable[tuple[Answer, Sequence[str]]], precision: float) -> Threshold | None:
    """The lowest confidence from which that share of a stage's answers is wholly right."""
    answered, right, rows = Counter[float](), Counter[float](), 0
    for answer, truth in pairs:
        rows += 1
        if answer.labels and answer.confidence is not None:
            answered[answer.confidence] += 1
            right[answer.confidence] += answer.labels == truth
    lowest, kept, kept_right = None, 0, 0
    for confidence in sorted(answered, reverse=True):
        kept, kept_right = kept + answered[confidence], kept_right + right[confidence]
        if kept_right / kept >= precision:
            lowest = Threshold(min_confidence=confidence, precision=kept_right / kept, coverage=kept / rows)
    return lowest
