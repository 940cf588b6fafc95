"""Forms, as they are shown and typed."""

import re
from typing import Any

from pydantic_core import to_json

from waybill.cli.text import one_line
from waybill.contracts.errors import Refused, nearest
from waybill.core import forms
from waybill.core.encoding import clean

Form = dict[str, Any]
_PAIR = re.compile(r"[\w-]+=")


def describe_field(name: str, field: dict[str, Any]) -> str:
    kind = field.get("type", "string")
    takes = " | ".join(field.get("choices") or ()) or ("yes | no" if kind == "boolean" else kind)
    default = f"; default {to_json(field['default']).decode()}" if "default" in field else ""
    about = f": {field['description']}" if field.get("description") else ""
    return one_line(f"{name} ({takes}{default}){about}", 2_000)


def read_field(form: Form, name: str, text: str) -> Any:
    if name not in form:
        raise Refused(f"the form has no field {name!r}{nearest(name, form)}")
    return forms.fill({name: form[name]}, f"{name}={clean(text)}")[name]


def are_pairs(words: list[str]) -> bool:
    return all(_PAIR.match(word) for word in words)


def read_pairs(form: Form, words: list[str]) -> str:
    """As JSON, since the shell has already taken the quotes off values that hold spaces."""
    if len(form) == len(words) == 1:
        return words[0]  # the only field's value, which may itself look like a pair
    filled = {}
    for name, _, text in (word.partition("=") for word in words):
        if name in filled:
            raise Refused(f"the field {name!r} is given twice")
        filled[name] = read_field(form, name, text)
    return to_json(filled).decode()
