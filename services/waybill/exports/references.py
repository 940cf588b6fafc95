"""The artifacts that a receipt names, found by their shape, so that a new kind of evidence needs no code here."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_SHA256 = re.compile(r"[0-9a-f]{64}")
_BY_FILE_NAME = ("files", "input_files", "records")  # their keys are users' words, and may be `data`


class Named(NamedTuple):
    sha256: str
    path: tuple[str, ...]
    is_certain: bool  # inside an agent's or a plan's own data, that shape may be chance


def references(value: Any, path: tuple[str, ...] = (), is_certain: bool = True) -> Iterator[Named]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from references(item, (*path, str(index)), is_certain)
    elif isinstance(value, dict):
        sha256 = value.get("sha256")
        if isinstance(sha256, str) and _SHA256.fullmatch(sha256) and type(value.get("size")) is int:
            yield Named(sha256, path, is_certain)
        for key, item in value.items():
            if isinstance(item, dict | list):
                is_data = key in ("data", "plan", "form") and not (path and path[-1] in _BY_FILE_NAME)
                yield from references(item, (*path, key), is_certain and not is_data)
