"""A message is one envelope as JSON, or a bundle: an array of them."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from msgspec import DecodeError, Raw, json
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from waybill.contracts.envelope import Envelope, Header
from waybill.contracts.limits import MAX_BUNDLE_BYTES, MAX_MESSAGE_BYTES

# They check that it is JSON, and give the bytes of each envelope as they came.
_split, _whole = json.Decoder(list[Raw]).decode, json.Decoder(Raw).decode


class Opened(NamedTuple):
    envelope: Envelope
    payload: bytes


class Unreadable(NamedTuple):
    reason: str
    payload: bytes


@cache
def envelope_type() -> TypeAdapter[Envelope]:
    return TypeAdapter(Envelope, config={"cache_strings": "keys"})  # most values are ids, seen once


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
        items = _split(message.decode()) if message.lstrip().startswith(b"[") else [_whole(message.decode())]
    except UnicodeDecodeError as error:
        return [Unreadable(f"the message is not UTF-8: {error.reason} at byte {error.start}", message)]
    except (DecodeError, RecursionError) as error:
        return [Unreadable(f"the message is not JSON: {error}", message)]
    return [_open(bytes(item)) for item in items] or [_open(message)]


def _open(payload: bytes) -> Opened | Unreadable:
    try:
        return Opened(envelope_type().validator.validate_json(payload), payload)
    except ValidationError as error:
        first = error.errors()[0]
        item = None if first["type"] == "json_invalid" else from_json(payload)
        version = item.get("schema_version", "1") if isinstance(item, dict) else "1"
        if str(version).partition(".")[0] != "1":
            return Unreadable(f"unknown schema_version {str(version)[:40]!r}; this release reads 1.x", payload)
        where = ".".join(map(str, first["loc"][1:]))
        return Unreadable(f"not an envelope: {where + ': ' if where else ''}{first['msg']}"[:500], payload)
