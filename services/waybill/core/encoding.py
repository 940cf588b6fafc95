"""The one way that data becomes a stored value, and that text is bounded."""

import re
from typing import Any

from pydantic_core import from_json

from waybill.contracts.compact import compact
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_VALUE_BYTES, MAX_VALUE_DEPTH

_PARSER_DEPTH = 200  # where pydantic's JSON parser gives up
# Control characters, and those that reorder or break lines unseen.
UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def harmless(text: str) -> str:
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def clean(text: str) -> str:
    """Halves of surrogate pairs, which no database or terminal takes, become U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def shorten(text: str, limit: int) -> str:
    """Keeps both ends, since an error's cause is as often last as first."""
    if len(text) > limit:
        half = (limit - 3) // 2
        text = f"{text[:half]} … {text[-half:]}"
    return clean(text)


def encode(data: Any) -> bytes:
    """Compact JSON that every part of Waybill can read back."""
    try:
        text = compact(data)
    except (TypeError, ValueError, RecursionError) as error:
        raise StepError(f"the value cannot be stored as JSON: {error}") from None
    encoded = (text if text.isascii() else clean(text)).encode()
    if len(encoded) > MAX_VALUE_BYTES:
        raise StepError(f"the value has {len(encoded)} bytes; the limit is {MAX_VALUE_BYTES}. Write it to out/")
    if encoded.count(b"[") + encoded.count(b"{") > MAX_VALUE_DEPTH:
        padding = _PARSER_DEPTH - MAX_VALUE_DEPTH
        try:
            from_json(b"[" * padding + encoded + b"]" * padding)
        except ValueError:
            raise StepError(f"the value is nested more than {MAX_VALUE_DEPTH} deep") from None
    return encoded


def text_of(data: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return data if isinstance(data, str) else encode(data).decode()
