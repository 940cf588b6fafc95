"""Turns a tree into a Graph or a Team, or says in plain words all that is wrong with it."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from waybill.contracts.errors import Invalid, nearest
from waybill.contracts.fields import MAX_NAME_CHARS, NAME_PATTERN
from waybill.contracts.plan import Plan
from waybill.contracts.team import BUILT_IN_AGENTS, COMMANDER, Team
from waybill.core.graph import Graph, compile_plan
from waybill.core.lookup import Keys, describe
from waybill.core.problems import Problems
from waybill.files.fitting import Fitter

Model = TypeVar("Model", bound=BaseModel)

_BOUNDS = {"ge": "at least", "gt": "more than", "le": "at most", "lt": "less than"}


def graph_of(tree: Any, problems: Problems) -> Graph | None:
    """None if there are faults, which are then in `problems`."""
    plan, faulty = validated(tree, Plan, problems)
    if plan is None:
        return None
    try:
        return compile_plan(plan)
    except Invalid as error:
        # Beside a misspelt key, other faults are likely to be its echo.
        problems.extend(found for found in error.problems if not any(_under(found.path, at[:-1]) for at in faulty))
        return None


def team_of(tree: Any, problems: Problems) -> Team | None:
    agents = tree.get("agents") if isinstance(tree, dict) else None
    for name in BUILT_IN_AGENTS:
        if isinstance(agents, dict) and name in agents and name != COMMANDER:
            problems.add(("agents", name), f"{name!r} is the name of a built-in agent; choose another")
    return validated(tree, Team, problems)[0]


def validated(tree: Any, model: type[Model], problems: Problems) -> tuple[Model | None, list[Keys]]:
    fitter = Fitter(problems)
    data = fitter.fit(tree, model)
    try:
        return model.model_validate(data), fitter.faulty
    except ValidationError as error:
        for detail in error.errors(include_url=False):
            path = _path(detail["loc"], data)
            if detail["type"] != "missing" and not any(_under(at, path) for at in fitter.faulty):
                problems.add(path, _plain_words(detail, path))
        return None, fitter.faulty


def _under(path: Keys, prefix: Keys) -> bool:
    return path[: len(prefix)] == prefix


def _path(location: Keys, data: Any) -> Keys:
    """pydantic's location also names the members of unions."""
    path: Keys = ()
    for key in location:
        if (isinstance(data, dict) and key in data) or (isinstance(data, list) and isinstance(key, int)):
            path, data = (*path, key), data[key]  # type: ignore[index]
    return path


def _plain_words(detail: ErrorDetails, path: Keys) -> str:
    kind, given, context = detail["type"], detail["input"], detail.get("ctx", {})
    if kind == "value_error":
        return str(context["error"])
    if kind == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"unknown value {given[:100]!r}{nearest(given[:100], choices)}"
    if context.get("pattern") == NAME_PATTERN or (kind, context) == ("string_too_long", {"max_length": MAX_NAME_CHARS}):
        return f"{given[:100]!r} is not a valid name; use up to {MAX_NAME_CHARS} letters, digits, '_' and '-'"
    if kind == "string_pattern_mismatch":
        if detail["loc"][-1] == "[key]":
            return f"{given[:100]!r} is not a valid name; use up to 48 ASCII letters, digits, '_' and '-'"
        if path[-1] == "python":
            return f"write module:function, as in tools:scan, not {given[:100]!r}"
    if kind == "too_short":
        return "it needs at least one item"
    for bound, words in _BOUNDS.items():
        if bound in context:
            return f"it must be {words} {context[bound]:.12g}, not {given}"
    return f"{detail['msg'].replace('Input should', 'it must')}, not {describe(given)}"
