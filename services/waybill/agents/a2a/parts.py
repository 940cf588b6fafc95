"""Between JSON values and the parts of an A2A message."""

import mimetypes
from collections.abc import Iterable
from typing import Any

from a2a.types import Part
from google.protobuf.json_format import MessageToDict, ParseDict  # type: ignore[import-untyped]
from pydantic_core import from_json

from waybill.contracts.errors import StepError
from waybill.core import encoding
from waybill.core.encoding import encode, shorten

JSON = "application/json"
_EXACT = 2**53  # a data part holds every number as a double
_DEEPEST = 20  # protobuf's own bound counts several levels for each of ours


def part_of(data: Any) -> Part:
    if isinstance(data, str):
        return Part(text=data)
    if not _fits(data, _DEEPEST):
        return Part(text=encode(data).decode(), media_type=JSON)
    part = Part()
    ParseDict(data, part.data)
    return part


def file_part(name: str, **content: Any) -> Part:
    return Part(filename=name, media_type=mimetypes.guess_type(name)[0] or "application/octet-stream", **content)


def values_of(parts: Iterable[Part]) -> list[Any]:
    """Of the text and data parts."""
    return [_value(part) for part in parts if part.WhichOneof("content") in ("text", "data")]


def text_of(parts: Iterable[Part]) -> str:
    return "\n".join(map(encoding.text_of, values_of(parts)))


def parsed(text: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise StepError(f"{shorten(text, 200)!r} is not JSON: {error}") from None


def _value(part: Part) -> Any:
    if part.HasField("data"):
        return _with_integers(MessageToDict(part.data))
    return parsed(part.text) if part.media_type == JSON else part.text


def _fits(data: Any, depth: int) -> bool:
    if isinstance(data, dict | list):
        return depth > 0 and all(_fits(each, depth - 1) for each in (data.values() if isinstance(data, dict) else data))
    return not isinstance(data, int) or abs(data) < _EXACT


def _with_integers(data: Any) -> Any:
    if isinstance(data, dict):
        return {name: _with_integers(data[name]) for name in sorted(data)}  # protobuf's order differs by process
    if isinstance(data, list):
        return list(map(_with_integers, data))
    return int(data) if isinstance(data, float) and data.is_integer() and abs(data) < _EXACT else data
