"""An agent's question to a person, as a form."""

from collections.abc import Iterable
from typing import Any, Literal, get_args

FieldType = Literal["string", "number", "boolean", "json"]
Form = dict[str, dict[str, Any]]

NO_DEFAULT: Any = object()
_ONLY_FIELD = "answer"


class Question:
    def __init__(
        self, text: str, choices: Iterable[str] | None, kind: FieldType, form: Form | None, default: Any
    ) -> None:
        if kind not in get_args(FieldType):
            raise ValueError(f"ask: the type is one of {', '.join(map(repr, get_args(FieldType)))}, not {kind!r}")
        if isinstance(choices, str):
            raise ValueError(f"ask: choices is a list, such as ['a', 'b'], not {choices!r}")
        field: dict[str, Any] = {} if kind == "string" else {"type": kind}
        if choices is not None:
            field["choices"] = list(choices)
        if default is not NO_DEFAULT:
            field["default"] = default
        if form is not None and field:
            raise ValueError(f"ask: with a form, give {next(iter(field))!r} for each of its fields")
        if form is not None and not (
            isinstance(form, dict) and {isinstance(it, dict) for it in form.values()} == {True}
        ):
            raise ValueError(f"ask: a form names its fields, as in {{'size': {{'type': 'number'}}}}, not {form!r}")
        self.text = text
        self.form = form or {_ONLY_FIELD: field}
        self.has_defaults = all("default" in each for each in self.form.values())
        self._is_bare = form is None

    def answer(self, filled: dict[str, Any]) -> Any:
        return filled[_ONLY_FIELD] if self._is_bare else filled
