"""What can be wrong with one step or one input, whatever the rest of the plan says."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from waybill.contracts.errors import Problem, nearest
from waybill.contracts.plan import Check, FormField, InputSpec, PlanStep
from waybill.contracts.team import COMMANDER, USER
from waybill.contracts.values import FileName, Reference
from waybill.core.lookup import Keys, describe
from waybill.core.repo_rules import repo_problems
from waybill.core.schemas import schema_fault
from waybill.core.template_tags import OPENING

_AGENT_OPTIONS = ["input", "files", "requires", "accept", "max_attempts", "retry_delay", "timeout", "repeatable"]
_AGENT_OPTIONS += ["max_rounds", "decider", "form", "wait_timeout", "fallback", "keys", "input_from", "repo", "role"]
_FAN_OUT_OPTIONS = ("max_parallel", "tolerate", "item_budget")
_WANTED = {
    "string": "text",
    "number": "a number",
    "boolean": "true or false",
    "path": "text",
    "file": "an uploaded file",
}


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
    if spec.input_from is not None and "input" in spec.model_fields_set:
        yield Problem((*at, "input_from"), "a step has either 'input' or 'input_from', not both")
    if isinstance(spec.files, dict):
        for name in spec.files:
            if not OPENING.search(name) and not _is(FileName, name):
                yield Problem((*at, "files", name), f"{name!r} is not a relative path inside the step's folder")
    for index, check in enumerate(spec.accept):
        yield from _check_problems(check, spec, (*at, "accept", index))
    yield from repo_problems(spec, at)
    for option in _FAN_OUT_OPTIONS:
        if option in spec.model_fields_set and spec.for_each is None:
            yield Problem((*at, option), f"{option!r} needs 'for_each'")
    if spec.max_rounds > 1 and not spec.accept:
        yield Problem((*at, "max_rounds"), "only a failed check sends a step back, and it has none; add 'accept'")
    if spec.decider is not None and spec.on_failure not in (None, "ask_commander"):
        yield Problem((*at, "decider"), f"nobody is asked under 'on_failure: {spec.on_failure}'")
    if spec.decider is not None and spec.decider == spec.agent != USER:
        yield Problem((*at, "decider"), f"{spec.agent!r} does this step, so another agent must decide about it")
    if spec.part and (spec.for_each is not None or len(at) > 2):
        yield Problem((*at, "part"), "a part of the conversation is one step, outside any for_each")
    if spec.part and spec.part.kind in ("plan", "merge") and not isinstance(spec.part.given, dict | None):
        yield Problem((*at, "part", "given"), "an organizer is given a map")
    if spec.part and spec.part.kind == "plan" and not (spec.accept and spec.accept[0].plan):
        yield Problem((*at, "accept"), "an organizer's plan needs 'plan: true' as its first check")
    yield from _person_problems(spec, at)


def _person_problems(spec: PlanStep, at: Keys) -> Iterator[Problem]:
    is_person = spec.agent in (USER, COMMANDER)
    if spec.form and not is_person:
        yield Problem((*at, "form"), "only 'agent: user' fills in a form")
    for name, cause in form_faults(spec.form or {}, needs_defaults=spec.fallback == "defaults"):
        yield Problem((*at, "form", name), cause)
    if spec.fallback == "defaults" and not spec.form:
        yield Problem((*at, "fallback"), "'defaults' needs a 'form'; silence never approves")
    if spec.fallback == "skip" and is_person and not spec.form:
        yield Problem((*at, "fallback"), "to skip an approval would let the later steps run; silence never approves")


def form_faults(form: dict[str, FormField], *, needs_defaults: bool) -> Iterator[tuple[str, str]]:
    for name, field in form.items():
        if field.choices and field.type != "string":
            yield name, "only a string has 'choices'"
        elif "default" in field.model_fields_set and (misfit := field_misfit(field, field.default)):
            yield name, f"its default does not fit: {misfit}"
        elif "default" not in field.model_fields_set and needs_defaults:
            yield name, "it needs a 'default', for when nobody answers"


def field_misfit(field: FormField, value: Any) -> str | None:
    if field.choices and isinstance(value, str) and value not in field.choices:
        return f"{value!r} is not one of its choices{nearest(value, field.choices)}"
    return input_misfit(field, value)


def _check_problems(check: Check, spec: PlanStep, at: Keys) -> Iterator[Problem]:
    kinds = {"expect": check.expect, "schema": check.json_schema, "files": check.files, "agent": check.agent}
    given = [kind for kind, value in kinds.items() if value is not None]
    given += ["plan"] if check.plan else []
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
    if check.agent is not None and check.agent == spec.agent:
        yield Problem((*at, "agent"), f"{check.agent!r} does this step, so another agent must check it")


def input_misfit(spec: InputSpec | FormField, value: Any) -> str | None:
    """Why the value does not suit the input. `default: null` makes null a value of any type."""
    if spec.type == "json" or (value is None and "default" in spec.model_fields_set and spec.default is None):
        return None
    if spec.type == "file":
        shaped = isinstance(value, dict) and value.keys() == {"name", "sha256", "size"}
        fits = shaped and _is(FileName, value["name"]) and _is(Reference, value)
    elif spec.type == "number":
        fits = type(value) is int or (type(value) is float and math.isfinite(value))
    else:
        fits = isinstance(value, bool if spec.type == "boolean" else str)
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
