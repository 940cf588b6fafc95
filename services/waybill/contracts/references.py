"""Finds the artifacts that a message names, in whichever of its fields."""

from collections.abc import Iterator
from functools import cache
from typing import Any, get_args

from pydantic import BaseModel

from waybill.contracts.values import Inline, Reference


def named_in(message: BaseModel) -> set[str]:
    """An inline value is only data, whatever it looks like: an agent may well return a hash and a size."""
    return set(_walk(message, into_data=False))


def mentioned_in(data: Any) -> set[str]:
    """All that has the shape of a reference, in inline values too."""
    return set(_walk(data, into_data=True))


def _walk(thing: Any, *, into_data: bool) -> Iterator[str]:
    if isinstance(thing, BaseModel):
        for name, part in thing.__dict__.items():
            if part and not isinstance(part, str | int | float):
                # A map of files could pass for an inline value, if its one file were called `data`.
                yield from _walk(part, into_data=into_data or name in _fields_without_values(type(thing)))
    elif isinstance(thing, dict):
        if isinstance(thing.get("sha256"), str):
            yield thing["sha256"]
        elif into_data or thing.keys() != {"data"}:
            yield from _walk(list(thing.values()), into_data=into_data)
    elif isinstance(thing, list | tuple):
        for part in thing:
            yield from _walk(part, into_data=into_data)


@cache
def _fields_without_values(model: type[BaseModel]) -> frozenset[str]:
    types = {name: field.annotation for name, field in model.model_fields.items()}
    return frozenset(name for name, it in types.items() if _mentions(it, Reference) and not _mentions(it, Inline))


def _mentions(annotation: Any, kind: type) -> bool:
    return annotation is kind or any(_mentions(part, kind) for part in get_args(annotation))
