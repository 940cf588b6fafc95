"""What can be wrong with one step or one input, whatever the rest of the plan says."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from waybill.contracts.errors import Problem
from waybill.contracts.plan import Check, InputSpec, PlanStep
from waybill.contracts.team import COMMANDER, USER
from waybill.contracts.values import FileName, Reference
from waybill.core.lookup import Keys, describe
from waybill.core.schemas import schema_fault
from waybill.core.template_tags import OPENING

_AGENT_OPTIONS = ("input", "files", "requires", "accept", "max_attempts", "retry_delay", "timeout", "repeatable")
_WANTED = {"string": "text", "number": "a number", "boolean": "true or false", "file": "an uploaded file"}


def step_problems(spec: PlanStep, at: Keys) -> Iterator[Problem]:
    if spec.steps is None and spec.agent is None:
        yield Problem(at, f"step {spec.id!r} needs an 'agent' (or 'for_each' with 'steps')")
    elif spec.steps is not None and spec.agent is not None:
        yield Problem((*at, "agent"), "a step has either 'agent' or 'steps', not both")
    elif spec.steps is not None:
        if spec.for_each is None:
            yield Problem((*at, "steps"), "'steps' needs 'for_each'; to run them once, list them beside this step")
        if not spec.steps:
            yield Problem((*at, "steps"), "it needs at least one step")
        for option in _AGENT_OPTIONS:
            if option in spec.model_fields_set:
                yield Problem((*at, option), f"{option!r} has no effect on a group; put it on one of its steps")
    if isinstance(spec.files, dict):
        for name in spec.files:
            if not OPENING.search(name) and not _is(FileName, name):
                yield Problem((*at, "files", name), f"{name!r} is not a relative path inside the step's folder")
    for index, check in enumerate(spec.accept):
        yield from _check_problems(check, spec, (*at, "accept", index))


def _check_problems(check: Check, spec: PlanStep, at: Keys) -> Iterator[Problem]:
    kinds = {"expect": check.expect, "schema": check.json_schema, "files": check.files, "agent": check.agent}
    given = [kind for kind, value in kinds.items() if value is not None]
    if not given:
        yield Problem(at, f"a check needs one of {', '.join(kinds)}")
    elif len(given) > 1:
        yield Problem(at, f"a check has one kind, not {' and '.join(given)}; begin each with its own '- '")
    for kind in ("schema", "files"):
        if kind in given and not kinds[kind]:
            yield Problem((*at, kind), "it is empty, so the check could never fail")
    if check.json_schema and (cause := schema_fault(check.json_schema)):
        yield Problem((*at, "schema"), cause)
    for index, pattern in enumerate(check.files or ()):
        if OPENING.search(pattern):
            yield Problem((*at, "files", index), "a pattern is not a template; use 'expect', which can read 'files'")
        elif not _is(FileName, pattern):
            yield Problem((*at, "files", index), f"{pattern!r} can match no file; write a path relative to out/")
    if check.agent is not None and (check.agent == spec.agent or {check.agent, spec.agent} == {USER, COMMANDER}):
        yield Problem((*at, "agent"), f"{check.agent!r} does this step, so another agent must check it")


def input_misfit(spec: InputSpec, value: Any) -> str | None:
    """Why the value does not suit the input. `default: null` makes null a value of any type."""
    if spec.type == "json" or (value is None and "default" in spec.model_fields_set and spec.default is None):
        return None
    if spec.type == "file":
        shaped = isinstance(value, dict) and value.keys() == {"name", "sha256", "size"}
        fits = shaped and _is(FileName, value["name"]) and _is(Reference, value)
    elif spec.type == "number":
        fits = type(value) is int or (type(value) is float and math.isfinite(value))
    else:
        fits = isinstance(value, str if spec.type == "string" else bool)
    return None if fits else f"its type is {spec.type}, so it takes {_WANTED[spec.type]}, not {describe(value)}"


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _is(kind: Any, value: Any) -> bool:
    try:
        _adapter(kind).validate_python(value, strict=True)
    except ValidationError:
        return False
    return True
