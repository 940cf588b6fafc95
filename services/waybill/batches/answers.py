"""What agents say about items: checked one to one, keyed, and chosen from among those that are stored."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any

from pydantic import Field

from waybill.batches.taxonomy import Taxonomy
from waybill.contracts.calls import Message
from waybill.contracts.limits import MAX_REASON_CHARS
from waybill.contracts.values import digest
from waybill.core.encoding import encode, shorten

ID_CHARS = 12  # of an item's key. A model must copy ids, and they need to differ only within a batch


class Answer(Message):
    """Labels, an abstention (no labels), or the `problem` that left the item with neither."""

    labels: list[str] = Field(default_factory=list)
    reason: str = ""
    confidence: float | None = None
    problem: str | None = None
    version: int = Field(default=0, description="Of the taxonomy")
    wording: str = Field(default="", description="The hash of the taxonomy, as the agent saw it")
    usage: dict[str, float] = Field(default_factory=dict, description="The item's share of its batch's")
    order: tuple[str, int] = Field(default=("", 0), description="When its run began, and its attempt's epoch")


def item_key(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]


def question_key(briefing: dict[str, Any], agent: str, revision: str) -> str:
    """All that an answer depends on but its text and the taxonomy's version, which answers may outlive."""
    taxonomy = briefing["taxonomy"]
    told = [briefing[key] for key in ("prompt", "model", "options", "sources")]
    return digest([agent, revision, *told, taxonomy["name"], taxonomy["kind"]])[:20]


def wording_of(taxonomy: Taxonomy) -> str:
    return digest(sorted(taxonomy.for_agents()["labels"].items()))[:12]


def match_answers(ids: Sequence[str], said: list[Any], taxonomy: Taxonomy) -> list[Answer]:
    """One for each id, in their order. An answer for an id that was not asked about counts for nothing."""
    by_id = defaultdict(list)
    for entry in said:
        if isinstance(entry, dict):
            by_id[str(entry.get("id"))].append(entry)
    answers = []
    for item_id in ids:
        try:
            answers.append(_only_answer(by_id[item_id], taxonomy))
        except ValueError as error:
            answers.append(Answer(problem=shorten(str(error), MAX_REASON_CHARS)))
    return answers


def _only_answer(entries: list[dict[str, Any]], taxonomy: Taxonomy) -> Answer:
    if not entries:
        raise ValueError("the agent gave no answer with its id")
    first, *others = (_answer(entry, taxonomy) for entry in entries)
    if any(other.labels != first.labels for other in others):
        raise ValueError("the agent gave it several answers, which disagree")
    return first


def _answer(entry: dict[str, Any], taxonomy: Taxonomy) -> Answer:
    if "label" not in entry:
        raise ValueError("its answer has no `label`; to abstain, give null")
    label, reason, confidence = entry["label"], entry.get("reason"), entry.get("confidence")
    reason = shorten(reason.strip(), MAX_REASON_CHARS) if isinstance(reason, str) else ""
    given = [] if label is None else label if isinstance(label, list) else [label]
    if not given:
        return Answer(reason=reason)
    if not all(type(each) in (str, int) for each in given):
        raise ValueError(f"`label` takes names from the taxonomy, not {shorten(encode(label).decode(), 80)}")
    labels = taxonomy.checked([str(each) for each in given])
    if not isinstance(confidence, int | float) or isinstance(confidence, bool) or not 0 <= confidence <= 1:
        raise ValueError(f"`confidence` takes a number from 0 to 1, not {shorten(encode(confidence).decode(), 80)}")
    if not reason:
        raise ValueError("its answer has no `reason`")
    return Answer(labels=labels, reason=reason, confidence=confidence)


def choose(stored: Iterable[Answer], taxonomy: Taxonomy, wording: str) -> Answer | None:
    """The answer that stands for an item now, with the cost of its failed asks; or else the last problem.

    From an earlier version only the newest answer counts, and not if it abstained: a new label may fit.
    """
    answers = sorted(stored, key=lambda answer: (answer.version, answer.order))
    current = [each for each in answers if (each.version, each.wording) == (taxonomy.version, wording)]
    chosen = next((each for each in current if not each.problem), None)
    if chosen is None:
        earlier = [each for each in answers if each.version < taxonomy.version and not each.problem]
        if earlier and (labels := taxonomy.carried(earlier[-1].labels, earlier[-1].version)):
            return earlier[-1].model_copy(update={"labels": labels})
    if len(current) < 2:
        return current[0] if current else None
    chosen, usage = chosen or current[-1], Counter[str]()
    for each in current:
        if each.problem or each is chosen:
            usage.update(each.usage)
    return chosen.model_copy(update={"usage": dict(usage)})
