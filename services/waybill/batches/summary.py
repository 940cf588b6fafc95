"""What a job came to: counts, cost and scores."""

from collections import Counter
from typing import Literal, get_args

from pydantic import Field

from waybill.batches.loading import Job
from waybill.batches.scoring import Scores, score, threshold
from waybill.batches.verdicts import Status, verdict_of
from waybill.batches.worksheet import Worksheet
from waybill.contracts.calls import Message

SHOWN_CAUSES = 5
_COUNTED_CAUSES = 1_000

JobState = Literal["COMPLETED", "INCOMPLETE", "BLOCKED", "FAILED", "CANCELLED"]


class Summary(Message):
    id: str
    state: JobState
    rows: dict[Status, int]
    texts: int = Field(description="Distinct ones, in the whole file")
    sampled: int | None = None
    settled_by: dict[str, int] = Field(description="Labelled rows, for each stage")
    carried: int = Field(description="Rows whose label comes from an earlier version of the taxonomy")
    missing: dict[str, int] = Field(description="The commonest causes, with their rows")
    asked: dict[str, int] = Field(default={}, description="Items in the runs that this command started, by stage")
    runs: list[str] = []
    usage: dict[str, float] = Field(default={}, description="Of all the job's runs")
    estimate: dict[str, float] | None = Field(default=None, description="For the whole file, the sample included")
    scores: Scores | None = None
    output: str | None = None


def summarise(job_id: str, job: Job, sheet: Worksheet, halt: JobState | None) -> Summary:
    rows, stages, causes, carried = dict.fromkeys(get_args(Status), 0), Counter[str](), Counter[str](), 0
    for outcome in sheet.outcomes():
        verdict = verdict_of(outcome, job.stages)
        rows[verdict.status] += 1
        if verdict.status == "labelled" and outcome.answer:
            stages[verdict.stage] += 1
            carried += outcome.answer.version != job.taxonomy.version
        elif verdict.status == "missing" and (verdict.reason in causes or len(causes) < _COUNTED_CAUSES):
            causes[verdict.reason] += 1
    return Summary(
        id=job_id,
        state=halt or ("INCOMPLETE" if rows["missing"] else "COMPLETED"),
        rows=rows,
        texts=sheet.texts,
        settled_by={stage.id: stages[stage.id] for stage in job.stages},
        carried=carried,
        missing=dict(causes.most_common(SHOWN_CAUSES)),
    )


def estimate(sheet: Worksheet) -> dict[str, float]:
    """Each answer keeps its cost, so a sample that is already stored gives the same estimate."""
    spent = Counter[str]()
    for _, answer in sheet.answers():
        spent.update(answer.usage)
    return {unit: round(amount * sheet.texts / sheet.chosen, 6) for unit, amount in sorted(spent.items())}


def evaluate(job: Job, sheet: Worksheet, precision: float) -> Scores:
    known = (outcome for outcome in sheet.outcomes() if outcome.stage is not None)
    scores = score((verdict_of(outcome, job.stages).labels, outcome.truth) for outcome in known if outcome.truth)
    scores.thresholds = {
        stage.id: threshold(sheet.answers_with_truth(number), precision)
        for number, stage in enumerate(job.stages)
        if any(answer.labels for answer, _ in sheet.answers_with_truth(number))
    }
    return scores
