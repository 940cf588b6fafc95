"""How values pass to and from a command."""

from typing import Any

from waybill.core.encoding import encode


def as_text(output: bytes | bytearray) -> str:
    return output.decode(errors="replace").removesuffix("\n")


def as_bytes(data: Any) -> bytes:
    """A string as it is, anything else as JSON."""
    return data.encode() if isinstance(data, str) else encode(data)
