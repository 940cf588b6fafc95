"""Paths into JSON data, and the words for what is found there."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from waybill.contracts.errors import nearest
from waybill.core.encoding import shorten

Keys = tuple[str | int, ...]


def path_text(keys: Sequence[str | int], root: str = "") -> str:
    """As in `steps[1].input`."""
    parts = (f".{key}" if isinstance(key, str) and re.fullmatch(r"[\w-]+", key) else f"[{key!r}]" for key in keys)
    return shorten((root + "".join(parts)).removeprefix("."), 200)


def describe(value: Any) -> str:
    """A value, as a message names it."""
    if isinstance(value, str):
        return f"the text {shorten(value, 60)!r}"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float):
        return f"the number {value}"
    return "a map" if isinstance(value, Mapping) else "a list"


class Missing(Exception):
    """A key that is not there. The message waits until it is needed, since `default` discards most of them."""

    def __str__(self) -> str:
        name, keys, holder, key = self.args
        name = path_text(keys, name)
        if isinstance(holder, Mapping):
            hint = nearest(str(key)[:200], [str(known)[:200] for known in islice(holder, 2_000)])
            return f"{name} has no key {key!r}{hint}" if name else f"unknown name {key!r}{hint}"
        if isinstance(holder, list | tuple) and isinstance(key, int):
            return f"{name} has {len(holder)} items, so none at [{key}]"
        return f"{name} is {describe(holder)}, which has no key {key!r}"


def look_up(name: str, value: Any, keys: Sequence[Any]) -> Any:
    for depth, key in enumerate(keys):
        try:
            value = value[key]
        except (LookupError, TypeError):
            raise Missing(name, keys[:depth], value, key) from None
    return value
