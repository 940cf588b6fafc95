"""Checks turn DONE into VERIFIED. They run in order, and the first that fails ends the step."""

from fnmatch import fnmatchcase
from typing import Any

from waybill.contracts.envelope import ORCHESTRATOR
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_CHECKED_DIFF_BYTES, MAX_FINDINGS, MAX_SUMMARY_CHARS
from waybill.contracts.plan import Check, Stop
from waybill.contracts.receipt import Evidence, Finding, State
from waybill.contracts.team import MERGE, USER
from waybill.contracts.values import Value, Values
from waybill.core import (
    budgets,
    commanding,
    endings,
    exhaustion,
    failure,
    heads,
    merging,
    policy,
    proposals,
    review,
    scope_check,
)
from waybill.core.computing import Deferred, compute
from waybill.core.encoding import shorten, text_of
from waybill.core.lifecycle import subject
from waybill.core.scope import NULL, results_of, scope_of
from waybill.core.starting import holds
from waybill.core.state import Step
from waybill.core.turn import Turn

Verdict = tuple[bool, list[Finding]]
_SCOPE = "scope"
_WHOLE_DIFF = "whole-change.diff"


def go_on(turn: Turn, step: Step) -> None:
    """For a step that is DONE and not yet closed."""
    node = turn.state.node(step)
    has_items = step.role == "step" and (node.for_each or step.item_count)  # then the checks are theirs
    is_doer = (policy.is_planned(step) and not has_items) or step.role == "rework"
    is_accepted = bool(step.evidence) and not step.evidence[-1]["passed"]  # by its decider
    why = {"reason": step.reason} if step.reason else {}
    if not step.evidence and step.awaits is None and (unit := budgets.overspent(step)):
        exhaustion.ask(turn, step, unit)
    elif is_doer and not step.evidence and (step.writes or step.change or step.into):
        name, problems = (MERGE, merging.conflicts(step)) if step.into else (_SCOPE, scope_check.problems(turn, step))
        _note(turn, step, name, None, (not problems, _findings(problems)))
    elif is_doer and not is_accepted and _passed(step) < len(_checks(turn, step)):
        _check_next(turn, step)
    elif is_doer and step.into:
        merging.publish(turn, step)
    elif step.part in ("reply", "plan"):
        turn.to_revise[step.task_id] = step
    elif is_doer:
        stop = _met_stop(turn, step) if policy.is_planned(step) else None
        endings.close(turn, step, State.VERIFIED if _passed(step) and not is_accepted else State.DONE, **why)
        if stop:
            _end_run(turn, step, stop)
    elif step.role == "run" and (ending := commanding.earlier_ending(turn.state, step)):
        endings.close(turn, step, ending[0], error=ending[1], output=None, files={})
    elif step.item_count and not step.unverified_items:
        item = Evidence(check="every item", by=ORCHESTRATOR, subject=subject(step), passed=True, findings=[])
        endings.close(turn, step, State.VERIFIED, evidence=[item])
    else:
        endings.close(turn, step, State.DONE, **why)


def _checks(turn: Turn, step: Step) -> list[Check]:
    return merging.checks(turn.state, step) if step.into else turn.state.node(step).spec.accept


def _passed(step: Step) -> int:
    """Of the plan's checks. To stay in its scope, or to merge cleanly, does not yet make a change right."""
    return sum(item["check"] not in (_SCOPE, MERGE) for item in step.evidence)


def _check_next(turn: Turn, step: Step) -> None:
    checks, checker, child = _checks(turn, step), None, None
    check = checks[_passed(step)]
    place = _passed(step) - len(checks) + len(turn.state.node(step).spec.accept)  # a merge's own come last
    name = f"agent {check.agent}"
    kept = next(
        (item for item in step.kept_evidence if (item["check"], item["subject"]) == (name, subject(step))), None
    )
    if check.agent is None:
        name, verdict = _built_in(turn, step, check, place)
    elif kept:
        checker, verdict = kept["by"], (True, kept["findings"])
    elif step.awaits is None:
        _send_to_checker(turn, step, check.agent)
        return
    else:
        child = turn.state.step(step.run_id, step.awaits)
        checker, verdict = child.agent, _verdict_of(turn, step, child)
    if checker is not None and checker == step.agent:
        raise StepError(f"the check was passed on to {step.agent}, who did the work")
    _note(turn, step, name, checker, verdict, child)


def _note(turn: Turn, step: Step, name: str, checker: str | None, verdict: Verdict, child: Step | None = None) -> None:
    passed, findings = verdict
    item = Evidence(check=name, by=checker or ORCHESTRATOR, subject=subject(step), passed=passed, findings=findings)
    if step.change:
        item |= {"commit": step.change["id"], "diff": step.change["diff"]}
    if child and child.records:
        item["records"] = child.records
    if step.into and not passed:
        merging.read_makers(turn.state, step)
    turn.record(step, "checked", evidence=[*step.evidence, item], awaits=None)
    if passed:
        turn.advance(step)
    elif child and child.state == State.SKIPPED:
        failure.skip(turn, step, child.error)
    else:
        review.on_failed_check(turn, step, has_verdict=child is None or child.state == State.DONE)


def _met_stop(turn: Turn, step: Step) -> Stop | None:
    node = turn.state.node(step)
    if not node.stops:
        return None
    scope = scope_of(turn.state, step, node.stops.values())

    def work(values: Values) -> Stop | None:
        met = (place for place, template in node.stops.items() if holds(scope.render(template, values), "stop"))
        return next((node.spec.stop[place] for place in met), None)

    return compute(turn, step, "stop", work)


def _end_run(turn: Turn, step: Step, stop: Stop) -> None:
    root, reason = turn.state.step(step.run_id, ""), f"stopped by {step.id}: {stop.reason}"
    if stop.fail:
        endings.stop(turn, root, State.FAILED, error=reason, stopped_by=step.id)
    else:
        endings.stop(turn, root, State.DONE, reason=reason, stopped_by=step.id, output=step.output, files=step.files)


def _built_in(turn: Turn, step: Step, check: Check, place: int) -> tuple[str, Verdict]:
    output, schema = step.output or NULL, check.json_schema
    if check.files is not None:
        unmatched = [glob for glob in check.files if not any(fnmatchcase(name, glob) for name in step.files)]
        name, problems = "files", [f"no file in out/ matches {glob!r}" for glob in unmatched]
    elif check.plan:
        if turn.team is None:  # the timer leaves it to a process that knows the team
            turn.record(step, "held", wake_at=turn.now)
            raise Deferred
        name, problems = "plan", proposals.findings(turn.state, turn.team, step)
    elif schema is not None:
        name = "schema"
        problems = compute(turn, step, f"check {place}", lambda values: values.mismatches(schema, output))
    else:
        template = turn.state.node(step).expects[place]
        scope = scope_of(turn.state, merging.author(turn.state, step) if step.role == "rework" else step, [template])
        scope.named.update(results_of(step) if step.role == "rework" else {})
        met = compute(turn, step, f"check {place}", lambda values: holds(scope.render(template, values), "expect"))
        name, problems = "expect", [] if met else [f"{check.expect} is false"]
    return name, (not problems, _findings(problems))


def _send_to_checker(turn: Turn, step: Step, agent: str) -> None:
    if agent == step.agent:
        raise StepError(f"agent {agent!r} did the work, so it cannot also check it")
    doer = merging.author(turn.state, step) if step.into else step
    given, output, change = doer.input or doer.item or NULL, doer.output or NULL, step.change
    patch = change["diff"] if change and agent != USER else None  # a person's question carries it
    whole = {_WHOLE_DIFF: patch} if patch and patch["size"] > MAX_CHECKED_DIFF_BYTES else {}

    def work(values: Values) -> Value:
        diff = None
        if patch:
            with values.open(patch["sha256"]) as file:
                diff = file.read(MAX_CHECKED_DIFF_BYTES).decode(errors="replace")
            if whole:
                where = f"All {patch['size']:,} bytes are in {_WHOLE_DIFF}, among the step's files"
                diff = f"This is only the start of the diff. {where}; judge the whole change.\n\n{diff}"
        return values.keep({"input": values.load(given), "output": values.load(output), "diff": diff})

    value = compute(turn, step, f"check {len(step.evidence)}", work)
    fields = {"role": "check", "agent": agent, "input": value, "input_files": doer.files | whole}
    turn.await_helper(step, "checking", fields | heads.view_of(step, change))


def _verdict_of(turn: Turn, step: Step, check: Step) -> Verdict:
    if check.state != State.DONE:
        return False, _findings([f"the checker gave no verdict: {check.error or check.state}"])
    output = check.output or NULL

    def work(values: Values) -> Verdict:
        said = values.load(output)
        if not isinstance(said, dict) or not isinstance(said.get("pass"), bool):
            return False, _findings([f'the checker gave no verdict like {{"pass": true}}, but {_text(said)}'])
        findings = said.get("findings") or []
        findings = findings if isinstance(findings, list) else [findings]
        passed = said["pass"] and not any(isinstance(item, dict) and item.get("blocking") for item in findings)
        return passed, _findings(findings, not said["pass"])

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
    return shorten(text_of(data), MAX_SUMMARY_CHARS)
