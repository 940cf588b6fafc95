"""Keeps the values of an agent's variables out of what it says. A runner serves one agent.

All are hidden in errors, logs and progress. In a model's work, where no programmer chose what is passed on, so are
those that are credentials; any other may be data there, such as a region.
"""

import io
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import Any, BinaryIO

from pydantic_core import to_json

MIN_HIDDEN_CHARS = 6  # shorter values, such as `1` or `true`, are settings, and hiding them would garble all else
MIN_CREDENTIAL_CHARS = 12  # a shorter one, such as `postgres` or `lm-studio`, may be a word of the work too

Labels = dict[str, str]  # by the text that each replaces, longest first
_labels: Labels = {}
_credentials: Labels = {}


class _HidingStream(io.TextIOWrapper):
    def write(self, text: str, /) -> int:
        super().write(hidden(text) if isinstance(text, str) else text)
        return len(text)


def hide_variables(names: Iterable[str], credentials: Collection[str]) -> None:
    """Called before the agent is loaded, so that the log handlers that it makes get the hiding streams."""
    values = {name: os.environ[name] for name in names if os.environ.get(name)}
    _labels.update(_labelled(values, MIN_HIDDEN_CHARS))
    secret = {name: value if name in credentials else _password(value) for name, value in values.items()}
    _credentials.update(_labelled(secret, MIN_CREDENTIAL_CHARS))
    if _labels:
        sys.stdout, sys.stderr = (
            _HidingStream(each.buffer, each.encoding, "backslashreplace", line_buffering=True)
            for each in (sys.stdout, sys.stderr)
        )


def _labelled(values: dict[str, str], min_chars: int) -> Labels:
    found = {form: f"[${name}]" for name, value in values.items() for form in _forms(value)}
    return {form: found[form] for form in sorted(found, key=len, reverse=True) if len(form) >= min_chars}


def _password(url: str) -> str:
    return url.partition("://")[2].rpartition("@")[0].partition(":")[2]


def _forms(value: str) -> Iterator[str]:
    """Whole, by the line or just a URL's password; plain, or escaped for Python, JSON or a URL."""
    from urllib.parse import quote, unquote

    for part in (value, *map(str.strip, value.splitlines()), _password(value), unquote(_password(value))):
        yield from (part, repr(part)[1:-1], ascii(part)[1:-1], quote(os.fsencode(part), safe=""))
        yield to_json(os.fsencode(part).decode(errors="replace")).decode()[1:-1]


def longest_hidden() -> int:
    """In bytes. What keeps only the end of a text must keep this much more, or it could cut a value in two."""
    return max((len(os.fsencode(form)) for form in _labels), default=0)


def hidden(text: str, labels: Labels = _labels) -> str:
    for form, label in labels.items():
        text = text.replace(form, label)
    return text


def hidden_within(data: Any, labels: Labels = _labels) -> Any:
    if isinstance(data, dict):
        return {key: hidden_within(value, labels) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [hidden_within(each, labels) for each in data]
    return hidden(data, labels) if isinstance(data, str) else data


def hidden_bytes(data: bytes, labels: Labels = _labels) -> bytes:
    for form, label in labels.items():
        data = data.replace(os.fsencode(form), label.encode())
    return data


def hidden_file(file: BinaryIO) -> BinaryIO:
    return io.BytesIO(hidden_bytes(file.read())) if _labels else file


def without_credentials(data: Any) -> Any:
    return hidden_bytes(data, _credentials) if isinstance(data, bytes) else hidden_within(data, _credentials)
