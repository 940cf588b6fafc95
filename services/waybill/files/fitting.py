"""Fits a tree to a document's model: gives each unquoted word its field's type, and says what has the wrong shape."""

import json
import math
import re
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, JsonValue

from waybill.contracts.errors import Invalid, Problem
from waybill.contracts.limits import MAX_PLAN_BYTES, MAX_PLAN_VALUES, MAX_VALUE_DEPTH
from waybill.contracts.plan import FormField, InputSpec, Plan, PlanStep
from waybill.contracts.team import Team
from waybill.core.encoding import clean
from waybill.core.lookup import Keys, describe
from waybill.core.problems import Problems
from waybill.files.scalars import BOOLEANS, NULLS, Unquoted, as_number, free_value

_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", list: "a list", dict: "a map"}
_COUNT = re.compile(r"[1-9][0-9]*")
# Or its first part, if a comma in a list has cut it.
_CURLY_QUOTED = re.compile(r"[\u2018-\u201f](.*[\u2018-\u201f]|[^\u2018-\u201f]*)", re.DOTALL)
_CURLY_QUOTES = "curly quotes would be part of the text; replace them with straight ones, or put those around them"
_DEFAULT_TYPES = {"string": str | None, "path": str | None, "number": float | None}


class Fitter:
    """The result is plain data. Faulty places are noted in `problems` and `faulty`, and unknown keys are left out."""

    def __init__(self, problems: Problems) -> None:
        self.problems = problems
        self.faulty: list[Keys] = []
        self._values = self._characters = 0

    def fit(self, value: Any, annotation: Any, at: Keys = ()) -> Any:
        self._charge(value, at)
        kinds = _kinds(annotation)
        if isinstance(value, Unquoted):
            if not value.isascii() and _CURLY_QUOTED.fullmatch(value):
                return self._fault(at, _CURLY_QUOTES)
            try:
                value = _typed(value, kinds) if kinds else free_value(value)
            except ValueError as error:
                return self._fault(at, str(error))
        if isinstance(value, dict) and (dict in kinds or not kinds):
            entry = kinds.get(dict, Any)
            if isinstance(entry, _Model):
                return self._model(value, entry, at)
            return {self.fit(key, str, (*at, key)): self.fit(item, entry, (*at, key)) for key, item in value.items()}
        if isinstance(value, list) and (list in kinds or not kinds):
            return [self.fit(item, kinds.get(list, Any), (*at, index)) for index, item in enumerate(value)]
        if isinstance(value, str) and not value.isascii() and clean(value) != value:
            return self._fault(at, "the text holds half of a surrogate pair")
        if isinstance(value, float) and not math.isfinite(value):
            return self._fault(at, f"{value} is not a JSON number")
        if not kinds or type(value) in kinds or (type(value) is int and float in kinds):
            return value
        if isinstance(value, str) and float in kinds:
            return value  # perhaps a duration
        if isinstance(value, str) and value and list in kinds and str in _kinds(kinds[list]):
            return self._lone(value, at)
        return self._fault(at, _misshapen(value, kinds))

    def _model(self, value: dict[str, Any], model: "_Model", at: Keys) -> dict[str, Any]:
        fitted, hints = {}, ""
        for key, item in value.items():
            if key not in model.fields:
                # A plan file may hold a team's keys too.
                known = [*model.fields, *Team.model_fields] if model.type is Plan else model.fields
                message = self.problems.unknown("key", str(key), known)
                hints += message
                self._fault((*at, key), message)
            elif model.type in (InputSpec, FormField) and key == "default":
                fitted[key] = self._default(
                    item, value.get("type", "string" if "choices" in value else None), (*at, key)
                )
            elif model.type is PlanStep and key == "tolerate" and type(item) is Unquoted and _COUNT.fullmatch(item):
                self._fault((*at, key), "it is a share of the items, not a count; write it like 5% or 100%")
            else:
                fitted[key] = self.fit(item, model.fields[key], (*at, key))
        for key in model.required:
            if key not in value and f"did you mean {key!r}" not in hints:
                self._fault(at, f"the key {key!r} is missing")
        return fitted

    def _default(self, value: Any, input_type: Any, at: Keys) -> Any:
        if not isinstance(value, Unquoted):
            return self.fit(value, Any, at)
        if input_type is None and value in BOOLEANS:
            return self._fault(at, f"as text, \"{value}\" would always count as true; add 'type: boolean', or quote it")
        kinds = _kinds(_DEFAULT_TYPES.get(str(input_type or "string"), Any))
        return self.fit(_typed(value, kinds) if kinds else value, Any, at)

    def _lone(self, text: str, at: Keys) -> Any:
        """One word stands for a list of one. More could be one item or several."""
        if not re.search(r"[\s,]", text) or text.startswith("{{"):
            return [text]
        words = re.findall(r""""[^"]*"|'[^']*'|[^\s,]+""", text[:200])
        listed = ", ".join(
            word if re.fullmatch(r"""[\w./=-]+|".*"|'.*'""", word) else json.dumps(word) for word in words
        )
        shell = " (no shell is involved)" if at[-1] == "command" else ""
        return self._fault(at, f"write it as a list{shell}: [{listed}]")

    def _charge(self, value: Any, at: Keys) -> None:
        self._values += 1
        self._characters += len(value) if isinstance(value, str) else 0
        if len(at) >= MAX_VALUE_DEPTH:
            raise Invalid([Problem(at[:4], f"it is nested more than {MAX_VALUE_DEPTH} deep")])
        if self._values > MAX_PLAN_VALUES or self._characters > MAX_PLAN_BYTES:
            limits = f"{MAX_PLAN_VALUES} values or {MAX_PLAN_BYTES >> 20} MiB"
            raise Invalid([Problem(at[:4], f"with any aliases written out, the document is larger than {limits}")])

    def _fault(self, at: Keys, message: str) -> None:
        self.problems.add(at, message)
        self.faulty.append(at)


class _Model:
    def __init__(self, model: type[BaseModel]) -> None:
        if not model.__pydantic_complete__:
            model.model_rebuild()  # resolves forward references
        self.type = model
        self.fields = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
        self.required = [field.alias or name for name, field in model.model_fields.items() if field.is_required()]


@cache
def _kinds(annotation: Any) -> dict[type, Any]:
    """The types that an annotation takes, each with the annotation of its items. Empty if it takes any JSON."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is Any or annotation is JsonValue:
        return {}
    if origin is Annotated:
        return _kinds(arguments[0])
    if origin in (Union, UnionType):
        return {kind: item for argument in arguments for kind, item in _kinds(argument).items()}
    if origin is Literal:
        return dict.fromkeys(map(type, arguments))
    if origin in (list, dict):
        return {origin: arguments[-1]}
    return {dict: _Model(annotation)} if issubclass(annotation, BaseModel) else {annotation: None}


def _typed(word: Unquoted, kinds: dict[type, Any]) -> Any:
    if not word and NoneType in kinds and (list in kinds or bool in kinds):
        raise ValueError("it has no value; give one, or leave the key out")  # `wait_for:` could mean [] or the default
    if not word or (word in NULLS and NoneType in kinds):
        return None
    if bool in kinds and word in BOOLEANS:
        return BOOLEANS[word]
    if (int in kinds or float in kinds) and (number := as_number(word)) is not None:
        return number
    return str(word)


def _misshapen(value: Any, kinds: dict[type, Any]) -> str:
    wanted = " or ".join(_WORDS[kind] for kind in kinds if kind in _WORDS)
    if isinstance(model := kinds.get(dict), _Model):
        wanted += f" with keys such as {', '.join(list(model.fields)[:3])}"
    if value is None:
        return f"it has no value; it takes {wanted}"
    hint = ""
    if isinstance(value, dict) and list in kinds:
        hint = "; begin each item with '- '"
    elif str in kinds:
        hint = "; put text in quotes"
    return f"it takes {wanted}, not {describe(value)}{hint}"
