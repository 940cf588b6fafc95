"""Checks turn DONE into VERIFIED. They run in order, and the first that fails ends the step."""

from fnmatch import fnmatchcase
from typing import Any

from waybill.contracts.envelope import ORCHESTRATOR
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_FINDINGS, MAX_SUMMARY_CHARS
from waybill.contracts.plan import Check
from waybill.contracts.receipt import Evidence, Finding, State
from waybill.contracts.team import USER
from waybill.contracts.values import Value, Values
from waybill.core import endings, failure
from waybill.core.computing import compute
from waybill.core.encoding import encode, shorten
from waybill.core.lifecycle import subject
from waybill.core.schemas import schema_findings
from waybill.core.scope import NULL, scope_of
from waybill.core.starting import holds
from waybill.core.state import Step
from waybill.core.turn import Turn

Verdict = tuple[bool, list[Finding]]


def check_next(turn: Turn, step: Step) -> None:
    node = turn.state.node(step)
    if step.role == "step" and node.for_each:
        _sum_up_items(turn, step)
        return
    place = len(step.evidence)
    check = node.spec.accept[place]
    if check.agent is None:
        name, verdict = _built_in(turn, step, check, place)
    elif step.awaits is None:
        _send_to_checker(turn, step, check.agent)
        return
    else:
        name, verdict = f"agent {check.agent}", _verdict_of(turn, step, turn.state.step(step.run_id, step.awaits))
    passed, findings = verdict
    checker = turn.state.step(step.run_id, step.awaits).agent if step.awaits else None
    item = Evidence(check=name, by=checker or ORCHESTRATOR, subject=subject(step), passed=passed, findings=findings)
    if item["by"] == step.agent:
        raise StepError(f"the check was passed on to {step.agent}, who did the work")
    evidence = [*step.evidence, item]
    if passed and len(evidence) == len(node.spec.accept):
        endings.close(turn, step, State.VERIFIED, evidence=evidence)
        return
    turn.record(step, "checked", evidence=evidence, awaits=None)
    if passed:
        turn.advance(step)
    else:
        problems = "; ".join(finding["problem"] for finding in findings) or "it gave no reason"
        failure.fail(turn, step, f"check failed ({name}): {problems}", decided=checker == USER)


def _sum_up_items(turn: Turn, step: Step) -> None:
    """The checks of a for_each are its items'."""
    if step.unverified_items or not step.item_count:
        endings.close(turn, step, State.DONE)
    else:
        item = Evidence(check="every item", by=ORCHESTRATOR, subject=subject(step), passed=True, findings=[])
        endings.close(turn, step, State.VERIFIED, evidence=[item])


def _built_in(turn: Turn, step: Step, check: Check, place: int) -> tuple[str, Verdict]:
    output, schema = step.output or NULL, check.json_schema
    if check.files is not None:
        unmatched = [glob for glob in check.files if not any(fnmatchcase(name, glob) for name in step.files)]
        name, problems = "files", [f"no file in out/ matches {glob!r}" for glob in unmatched]
    elif schema is not None:
        name = "schema"
        problems = compute(turn, step, f"check {place}", lambda values: schema_findings(schema, values.load(output)))
    else:
        template = turn.state.node(step).expects[place]
        scope = scope_of(turn.state, step, [template])
        met = compute(turn, step, f"check {place}", lambda values: holds(scope.render(template, values), "expect"))
        name, problems = "expect", [] if met else [f"{check.expect} is false"]
    return name, (not problems, _findings(problems))


def _send_to_checker(turn: Turn, step: Step, agent: str) -> None:
    if agent == step.agent:
        raise StepError(f"agent {agent!r} did the work, so it cannot also check it")
    given, output = step.input or step.item or NULL, step.output or NULL

    def work(values: Values) -> Value:
        return values.keep({"input": values.load(given), "output": values.load(output), "diff": None})

    value = compute(turn, step, f"check {len(step.evidence)}", work)
    check_id = step.helper_id(step.helpers + 1)
    turn.record(step, "checking", helpers=step.helpers + 1, awaits=check_id)
    turn.advance(
        turn.create(step, check_id, role="check", node=step.node, agent=agent, input=value, input_files=step.files)
    )


def _verdict_of(turn: Turn, step: Step, check: Step) -> Verdict:
    if check.state != State.DONE:
        return False, _findings([f"the checker gave no verdict: {check.error or check.state}"])
    output = check.output or NULL

    def work(values: Values) -> Verdict:
        said = values.load(output)
        if not isinstance(said, dict) or not isinstance(said.get("pass"), bool):
            return False, _findings([f'the checker gave no verdict like {{"pass": true}}, but {_text(said)}'])
        findings = said.get("findings") or []
        return said["pass"], _findings(findings if isinstance(findings, list) else [findings], not said["pass"])

    return compute(turn, step, f"verdict {len(step.evidence)}", work)


def _findings(said: list[Any], blocking: bool = True) -> list[Finding]:
    return [
        Finding(
            problem=_text(item["problem"]),
            evidence=_text(item["evidence"]) if item.get("evidence") else None,
            blocking=bool(item.get("blocking", blocking)),
        )
        if isinstance(item, dict) and "problem" in item
        else Finding(problem=_text(item), evidence=None, blocking=blocking)
        for item in said[:MAX_FINDINGS]
    ]


def _text(data: Any) -> str:
    return shorten(data if isinstance(data, str) else encode(data).decode(), MAX_SUMMARY_CHARS)
