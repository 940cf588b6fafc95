"""Plans in code: the models that files are read into, checked as they are made and with the same messages."""

import json
from collections.abc import Mapping
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from waybill.contracts import plan
from waybill.contracts.errors import Refused
from waybill.contracts.fields import Document
from waybill.core.graph import Graph
from waybill.files import load_plan, parse_part, parse_plan


def as_data(value: Any) -> Any:
    """What a JSON file would hold."""
    return json.loads(_as_json(value))


def _as_json(value: Any) -> str:
    try:
        return json.dumps(value, default=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise Refused(f"the value cannot be stored as JSON: {error}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, Document):  # unset keys stay out, since `default: null` differs from no default
        return value.model_dump(by_alias=True, exclude_unset=True)
    return dict(value) if isinstance(value, Mapping) else to_jsonable_python(value)


class _Checked:
    if not TYPE_CHECKING:  # a type checker sees the model's own fields

        def __init__(self, **fields: Any) -> None:
            model = next(base for base in type(self).__mro__ if not issubclass(base, _Checked))
            known = model.model_fields
            data = {(name in known and known[name].alias) or name: value for name, value in fields.items()}
            BaseModel.__setstate__(self, parse_part(as_data(data), model).__getstate__())


class Input(_Checked, plan.InputSpec):
    """One of a plan's `inputs`."""


class FormField(_Checked, plan.FormField):
    """One field of a step's `form`."""


class Budget(_Checked, plan.Budget):
    """Shared by all that runs under the plan or step."""


class Stop(_Checked, plan.Stop):
    """Ends the run early, once the step has succeeded."""


class Check(_Checked, plan.Check):
    """Exactly one way to turn DONE into VERIFIED."""


class Step(_Checked, plan.PlanStep):
    """It takes the keys of a step in a plan file, with `source` for `from`."""

    if TYPE_CHECKING:  # or it would ask for the alias, which is a keyword
        source: list[str] | str | None = None


class Plan(_Checked, plan.Plan):
    """It takes the keys of a plan file. Raises Invalid, with all faults that can be found without a team."""

    if not TYPE_CHECKING:

        def __init__(self, **fields: Any) -> None:
            BaseModel.__setstate__(self, _compile(_as_json(fields)).plan.model_copy(deep=True).__getstate__())


PlanLike = Plan | Mapping[str, Any] | str | PathLike[str]


def compiled(given: PlanLike) -> tuple[Graph, dict[str, Path]]:
    """With the files that a plan file names as its inputs' defaults."""
    if isinstance(given, str | PathLike):
        file = load_plan(Path(given))
        return file.graph, file.default_files()
    return _compile(_as_json(given)), {}


@lru_cache(maxsize=16)
def _compile(text: str) -> Graph:
    """By content, since a plan's lists can be changed after it is made."""
    return parse_plan(json.loads(text))
