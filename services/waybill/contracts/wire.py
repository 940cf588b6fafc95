"""A message is one envelope as JSON, or a bundle: an array of them."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from waybill.contracts.envelope import Envelope, Header
from waybill.contracts.limits import MAX_BUNDLE_BYTES, MAX_MESSAGE_BYTES


class Opened(NamedTuple):
    envelope: Envelope
    payload: bytes


class Unreadable(NamedTuple):
    reason: str
    payload: bytes


@cache
def envelope_type() -> TypeAdapter[Envelope]:
    return TypeAdapter(Envelope)


def seal(envelope: Header) -> bytes:
    return envelope.__pydantic_serializer__.to_json(envelope, exclude_none=True)


def bundle(payloads: Iterable[bytes]) -> Iterator[bytes]:
    """As few messages as hold these sealed envelopes, in order."""
    parts: list[bytes] = []
    size = 0
    for payload in payloads:
        if parts and size + len(payload) > MAX_BUNDLE_BYTES:
            yield b"[%b]" % b",".join(parts)
            parts, size = [], 0
        parts.append(payload)
        size += len(payload)
    if parts:
        yield b"[%b]" % b",".join(parts)


def unpack(message: bytes) -> list[Opened | Unreadable]:
    """Each envelope stands or falls by itself."""
    if not message.strip():
        return [Unreadable("the message is empty", message)]
    if len(message) > MAX_MESSAGE_BYTES:
        return [Unreadable(f"the message has {len(message)} bytes; the limit is {MAX_MESSAGE_BYTES}", message)]
    try:
        data = from_json(message.decode(), allow_inf_nan=False)
    except UnicodeDecodeError as error:
        return [Unreadable(f"the message is not UTF-8: {error.reason} at byte {error.start}", message)]
    except ValueError as error:
        return [Unreadable(f"the message is not JSON: {error}", message)]
    return [_open(item) for item in (data if isinstance(data, list) and data else [data])]


def _open(item: Any) -> Opened | Unreadable:
    payload = to_json(item)
    try:
        return Opened(envelope_type().validate_python(item), payload)
    except ValidationError as error:
        version = item.get("schema_version", "1") if isinstance(item, dict) else "1"
        if str(version).partition(".")[0] != "1":
            return Unreadable(f"unknown schema_version {str(version)[:40]!r}; this release reads 1.x", payload)
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"][1:]))
        return Unreadable(f"not an envelope: {where + ': ' if where else ''}{first['msg']}"[:500], payload)
