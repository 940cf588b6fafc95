"""The page that a reader of an export sees first."""

import json
from collections.abc import Collection, Iterator, Sequence

from waybill.contracts.receipt import State
from waybill.contracts.values import Value
from waybill.core.journal import effect_name
from waybill.core.state import SHARED, Step
from waybill.exports.cases import Case, has_failed
from waybill.exports.history import History
from waybill.exports.layout import RECEIPTS, evidence_path
from waybill.exports.markdown import block, code, table

MAX_ROWS = 200
MAX_FAILURES = 100


def summary(history: History, cases: list[Case], absent: Collection[str]) -> str:
    run, (root, *steps) = history.run, history.steps
    merged = [(code(each["repo"]), code(each["branch"]), code(each["commit"])) for each in root.merged]
    parts = [
        f"# Run {code(run.id)}: {run.state}",
        f"From {code(run.created_at)} to {code(run.updated_at)}, with [plan version {run.version}]"
        f"(plans/{len(history.plans)}.json){' of ' + code(run.name) if run.name else ''}. {_usage(root)}".strip(),
        f"It has {run.seq} [receipts]({RECEIPTS}), whose head is `{run.hash}`. "
        "`waybill replay FOLDER --head HEAD` checks this folder against a head that you trust.",
        *(["The run had not ended when it was exported."] if run.outcome is None else []),
        *(["## Error", block(root.error)] if root.error else []),
        *(["## Output", _value(root.output)] if root.output else []),
        *_section("Steps", ("Step", "State", "Agent", "Attempts"), [_step_row(step) for step in steps]),
        *_section("Checks", ("Step", "Check", "By", "Verdict", "Findings"), list(_check_rows(steps))),
        *_section("Merged", ("Repository", "Branch", "Commit"), merged),
        *_section("People", ("At", "Who", "Step", "Receipt", "Answer"), list(_action_rows(history))),
        *_section("Effects", ("Step", "Key", "State"), list(_effect_rows(history))),
        *_failures([step for step in steps if has_failed(step)], {case.step_id: case for case in cases}),
        *_section("Evidence", ("Step", "What", "File"), list(_evidence_rows(history, absent))),
    ]
    return "\n\n".join(parts) + "\n"


def _section(title: str, head: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    more = [f"And {len(rows) - MAX_ROWS} more, which are in the receipts."] * (len(rows) > MAX_ROWS)
    return [f"## {title}", table(head, rows[:MAX_ROWS]), *more] if rows else []


def _usage(root: Step) -> str:
    used = ", ".join(code(f"{unit} {amount:.10g}") for unit, amount in sorted(root.usage.items()))
    return f"It used {used}." if used else ""


def _value(value: Value) -> str:
    if "data" not in value:
        return f"It is large: {_link(value['sha256'])}."
    data = value["data"]  # type: ignore[typeddict-item]
    return block(data if isinstance(data, str) else json.dumps(data, indent=2, ensure_ascii=False))


def _link(sha256: str) -> str:
    return f"[{sha256[:12]}]({evidence_path(sha256)})"


def _step_row(step: Step) -> Sequence[object]:
    state = "DONE (unchecked)" if step.state == State.DONE and step.closed else step.state
    return code(step.id), state, code(step.agent or ""), step.attempts or ""


def _check_rows(steps: list[Step]) -> Iterator[Sequence[object]]:
    for step in steps:
        for item in step.evidence:
            findings = ", ".join(code(finding["problem"]) for finding in item["findings"][:3])
            verdict = "passed" if item["passed"] else "**failed**"
            yield code(step.id), code(item["check"]), code(item["by"]), verdict, findings


def _action_rows(history: History) -> Iterator[Sequence[object]]:
    for receipt in history.actions:
        output = receipt["changes"].get("output") or {}
        answer = code(json.dumps(output["data"], ensure_ascii=False)) if "data" in output else ""
        yield code(receipt["at"]), code(receipt["actor"]), code(receipt["step_id"] or ""), code(receipt["kind"]), answer


def _effect_rows(history: History) -> Iterator[Sequence[object]]:
    for call in history.calls:
        if call.key.startswith(("effect:", SHARED)):
            yield code(call.step_id), code(effect_name(call.key)), code(call.state)


def _failures(failed: list[Step], cases: dict[str, Case]) -> Iterator[str]:
    if failed:
        yield "## Failures"
    for step in sorted(failed, key=lambda step: step.id not in cases)[:MAX_FAILURES]:
        yield from (f"### {code(step.id)}", block(step.error or ""))
        if case := cases.get(step.id):
            yield f"To run it again by itself: `waybill run FOLDER/{case.folder}/plan.json --team TEAM_FILE`"
            for check in case.left_out:
                yield f"The case lacks the check {code(check)}, which reads the rest of the run."
    if len(failed) > MAX_FAILURES:
        yield f"And {len(failed) - MAX_FAILURES} more, which are in the receipts."


def _evidence_rows(history: History, absent: Collection[str]) -> Iterator[Sequence[object]]:
    for sha256, artifact in history.artifacts.items():
        if sha256 not in absent or artifact.is_certain:
            yield code(artifact.step_id), code(artifact.label), "**missing**" if sha256 in absent else _link(sha256)
