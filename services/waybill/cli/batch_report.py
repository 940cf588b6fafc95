"""A batch job's summary, for people."""

from collections.abc import Iterator, Sequence

from waybill.batches.loading import Job
from waybill.batches.scoring import Scores
from waybill.batches.summary import Summary
from waybill.batches.writing import ADDED_COLUMNS, added_columns
from waybill.cli.text import columns, counted, one_line


def describe(summary: Summary, data_columns: Sequence[str], precision: float) -> str:
    rows = ", ".join(f"{count:,} {status}" for status, count in summary.rows.items() if count)
    texts = counted(summary.texts, "distinct text")
    texts = f"a sample of {summary.sampled:,} of {texts}" if summary.sampled else texts
    lines = [f"job {summary.id} {summary.state}", f"{counted(sum(summary.rows.values()), 'row')} ({texts}): {rows}"]
    for stage, count in summary.settled_by.items():
        asked = counted(summary.asked.get(stage, 0), "item")
        lines.append(f"  {stage}: labelled {counted(count, 'row')}; newly asked about {asked}")
    if summary.carried:
        lines.append(f"  carried over from earlier versions of the taxonomy: {counted(summary.carried, 'row')}")
    if summary.usage:
        lines.append(f"used: {_usage(summary.usage)}")
    if summary.estimate:
        lines.append(f"estimate for the whole file: {_usage(summary.estimate)}")
    elif summary.sampled:
        why = "the sample is not complete" if summary.estimate is None else "the agents reported no usage"
        lines.append(f"no estimate of the cost, since {why}")
    if summary.scores:
        lines += _scores(summary.scores, precision)
    if summary.output:
        added = added_columns(data_columns)
        renamed = f"; the new columns are {', '.join(added)}" if tuple(added) != ADDED_COLUMNS else ""
        lines.append(f"wrote {summary.output}{renamed}")
    return "\n".join(lines)


def trouble(summary: Summary, job: Job) -> str:
    lines = [f"{counted(count, 'row')} missing: {one_line(cause)}" for cause, count in summary.missing.items()]
    if others := summary.rows["missing"] - sum(summary.missing.values()):
        lines.append(f"{counted(others, 'row')} missing for other reasons")
    if summary.state == "BLOCKED" and job.budget:
        lines.append(f"for a larger budget, raise `budget` in {job.path}")
    return "\n".join([*lines, "the same command continues the job, and asks only for what is missing"])


def _usage(usage: dict[str, float]) -> str:
    return ", ".join(
        f"${amount:,.{2 if amount >= 1 else 4}f}" if unit == "cost_usd" else f"{amount:,.0f} {unit}"
        for unit, amount in usage.items()
    )


def _scores(scores: Scores, precision: float) -> Iterator[str]:
    yield f"against {counted(scores.rows, 'true row')}: macro F1 {scores.macro_f1:.3f}, micro F1 {scores.micro_f1:.3f}"
    rows = [
        (f"  {name}", f"{it.precision:.3f}", f"{it.recall:.3f}", f"{it.f1:.3f}", it.support)
        for name, it in scores.labels.items()
    ]
    yield columns([("  label", "precision", "recall", "F1", "rows"), *rows])
    for stage, found in scores.thresholds.items():
        if found is None:
            yield f"{stage}: no min_confidence makes {precision:.1%} of its labels right"
        else:
            effect = f"it labels {found.coverage:.1%} of its rows, {found.precision:.1%} of them rightly"
            yield f"{stage}: with min_confidence: {found.min_confidence}, {effect}"
