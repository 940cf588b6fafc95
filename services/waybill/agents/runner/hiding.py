"""Keeps the values of an agent's variables out of its errors, logs and progress. A runner serves one agent."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from pydantic_core import to_json

MIN_HIDDEN_CHARS = 6  # shorter values, such as `1` or `true`, are settings, and hiding them would garble all else

_labels: dict[str, str] = {}  # by the text that each replaces, longest first


class _HidingStream(io.TextIOWrapper):
    def write(self, text: str, /) -> int:
        super().write(hidden(text) if isinstance(text, str) else text)
        return len(text)


def hide_variables(names: Iterable[str]) -> None:
    """Called before the agent is loaded, so that the log handlers that it makes get the hiding streams."""
    found = {form: f"[${name}]" for name in names if os.environ.get(name) for form in _forms(os.environ[name])}
    _labels.update(
        (form, found[form]) for form in sorted(found, key=len, reverse=True) if len(form) >= MIN_HIDDEN_CHARS
    )
    if _labels:
        sys.stdout, sys.stderr = (
            _HidingStream(each.buffer, each.encoding, "backslashreplace", line_buffering=True)
            for each in (sys.stdout, sys.stderr)
        )


def _forms(value: str) -> Iterator[str]:
    """Whole, by the line or just a URL's password; plain, or escaped for Python, JSON or a URL."""
    from urllib.parse import quote, unquote

    password = value.partition("://")[2].rpartition("@")[0].partition(":")[2]
    for part in (value, *map(str.strip, value.splitlines()), password, unquote(password)):
        yield from (part, repr(part)[1:-1], ascii(part)[1:-1], quote(os.fsencode(part), safe=""))
        yield to_json(os.fsencode(part).decode(errors="replace")).decode()[1:-1]


def longest_hidden() -> int:
    """In bytes. What keeps only the end of a text must keep this much more, or it could cut a value in two."""
    return max((len(os.fsencode(form)) for form in _labels), default=0)


def hidden(text: str) -> str:
    for form, label in _labels.items():
        text = text.replace(form, label)
    return text


def hidden_within(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: hidden_within(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return list(map(hidden_within, data))
    return hidden(data) if isinstance(data, str) else data


def hidden_bytes(data: bytes) -> bytes:
    for form, label in _labels.items():
        data = data.replace(os.fsencode(form), label.encode())
    return data


def hidden_file(file: BinaryIO) -> BinaryIO:
    return io.BytesIO(hidden_bytes(file.read())) if _labels else file
