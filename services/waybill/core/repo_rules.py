"""What can be wrong with a step's `repo`, `writes`, `from` and `into`."""

from collections.abc import Iterator
from typing import Any

from waybill.contracts.errors import Problem, StepError
from waybill.contracts.limits import MAX_PATTERNS
from waybill.contracts.plan import PlanStep
from waybill.contracts.team import EDIT, MERGE, USER
from waybill.core import patterns
from waybill.core.branches import branch_fault
from waybill.core.encoding import encode, shorten
from waybill.core.lookup import Keys
from waybill.core.template_tags import OPENING

_NOT_FOR_MERGE = ("input", "input_from", "files", "for_each", "writes", "max_rounds", "stop", "repeatable")


def repo_problems(spec: PlanStep, at: Keys) -> Iterator[Problem]:
    for index, check in enumerate(spec.accept):
        if check.agent == MERGE:
            yield Problem((*at, "accept", index, "agent"), f"{MERGE!r} gives no verdict; make it a step of its own")
    if spec.agent == MERGE:
        yield from _merge_problems(spec, at)
        return
    for option, given in (("from", spec.source), ("into", spec.into)):
        if given is not None:
            yield Problem((*at, option), f"{option!r} is for a step of 'agent: merge'")
    if spec.repo and spec.agent == USER:
        yield Problem((*at, "repo"), "a person gets no worktree, and is shown the diffs of the steps before")
    if spec.writes and not spec.repo:
        yield Problem((*at, "writes"), "'writes' needs a 'repo', one of the team's 'repos'")
    if spec.repo and EDIT in spec.requires and not spec.writes:
        yield Problem(
            (*at, "requires"), f"{EDIT!r} needs 'writes', such as [\"src/**\"]; without it a step is read-only"
        )
    if isinstance(spec.writes, list) and len(spec.writes) > MAX_PATTERNS:
        yield Problem((*at, "writes"), f"it has {len(spec.writes)} patterns; the limit is {MAX_PATTERNS}. Name folders")
    for index, pattern in enumerate([spec.writes] if isinstance(spec.writes, str) else spec.writes):
        if not OPENING.search(pattern) and (why := patterns.fault(pattern)):
            yield Problem((*at, "writes", index), why)


def _merge_problems(spec: PlanStep, at: Keys) -> Iterator[Problem]:
    if not spec.merged_steps:
        yield Problem(at, "a merge step needs 'from': the step whose commit it takes")
    if spec.into is not None and not OPENING.search(spec.into) and (why := branch_fault(spec.into)):
        yield Problem((*at, "into"), why)
    for option in _NOT_FOR_MERGE:
        if option in spec.model_fields_set:
            yield Problem((*at, option), f"{option!r} has no effect on a merge step")


def rendered_writes(given: Any) -> list[str]:
    """Each template gives a pattern, or a list of them."""
    lists = (part if isinstance(part, list) else [part] for part in (given if isinstance(given, list) else [given]))
    found = [pattern for part in lists for pattern in part]
    if not 0 < len(found) <= MAX_PATTERNS or not all(isinstance(pattern, str) for pattern in found):
        raise StepError(f"`writes` takes 1 to {MAX_PATTERNS} patterns, and got {shorten(encode(given).decode(), 80)}")
    for why in filter(None, map(patterns.fault, found)):
        raise StepError(f"`writes`: {why}")
    return list(dict.fromkeys(found))
