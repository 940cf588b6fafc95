"""A typed form, filled in from what a person typed."""

import shlex
from itertools import pairwise
from typing import Any

from pydantic_core import from_json

from waybill.contracts.errors import Invalid, Refused, StepError, nearest
from waybill.contracts.plan import FormField
from waybill.core.encoding import encode
from waybill.core.step_rules import field_misfit
from waybill.core.validation import parse_input

_BOOLEANS = {"yes": "true", "y": "true", "no": "false", "n": "false"}


def as_data(form: dict[str, FormField]) -> dict[str, Any]:
    return {name: field.model_dump() for name, field in form.items()}


def fill(form: dict[str, Any], text: str) -> dict[str, Any]:
    """`text` is a JSON object, `NAME=VALUE` pairs or, for a form of one field, its value."""
    fields = {name: FormField.model_validate(field) for name, field in form.items()}
    given = _read(fields, text)
    for name in given.keys() - fields.keys():
        raise Refused(f"the form has no field {name!r}{nearest(name, fields)}")
    for name, field in fields.items():
        if name not in given and "default" not in field.model_fields_set:
            raise Refused(f"the field {name!r} ({field.type}) has no default; answer it, as {name}=…")
        if misfit := field_misfit(field, given.setdefault(name, field.default)):
            raise Refused(f"the field {name!r}: {misfit}")
    return {name: given[name] for name in fields}


def _read(fields: dict[str, FormField], text: str) -> dict[str, Any]:
    if not text.strip():
        return {}
    only = next(iter(fields)) if len(fields) == 1 else None
    try:
        whole = from_json(encode(from_json(text, allow_inf_nan=False)))
    except (ValueError, StepError):
        whole = None
    if isinstance(whole, dict) and (only is None or whole.keys() == {only}):
        return whole
    if only:
        return {only: _parse(only, fields[only], text.removeprefix(f"{only}="))}
    try:
        pairs = [word.partition("=") for word in shlex.split(text)]
    except ValueError as error:
        raise Refused(f"the answer cannot be read: {error}") from None
    if not all(equals for _, equals, _ in pairs):
        raise Refused(f"answer with a JSON object, or like: {' '.join(f'{name}=…' for name in fields)}")
    for (name, *_), (other, *_) in pairwise(sorted(pairs)):
        if name == other:
            raise Refused(f"the field {name!r} is answered twice")
    return {name: _parse(name, fields[name], value) if name in fields else value for name, _, value in pairs}


def _parse(name: str, field: FormField, text: str) -> Any:
    if field.type != "string" or (field.choices and text not in field.choices):
        text = text.strip()
    try:
        return parse_input(name, field, _BOOLEANS.get(text.lower(), text) if field.type == "boolean" else text)
    except Invalid as error:
        raise Refused(f"the field {name!r}: {error.problems[0].message}") from None
