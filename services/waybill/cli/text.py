"""Printing. Text from agents stays text: only a result that goes to a pipe or a file is left as it is."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import to_json

from waybill.cli.projects import in_project
from waybill.core.encoding import UNSAFE
from waybill.core.encoding import harmless as harmless


def one_line(text: str, limit: int = 300) -> str:
    """So that text cannot pass for a line of ours."""
    text = " ".join(text.split())
    return harmless(text if len(text) <= limit else f"{text[: limit // 2]} … {text[-limit // 2 :]}")


def indented(text: str) -> str:
    return text.strip().replace("\n", "\n  | ")


def tell(text: str) -> None:
    """On stderr. A reader that has gone must not stop a run."""
    with suppress(OSError):
        print(harmless(in_project(text)), file=sys.stderr, flush=True)


def show(text: str) -> None:
    write(f"{harmless(in_project(text))}\n".encode())


def write(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def show_json(*things: Any) -> None:
    """One a line."""
    write(b"".join(_json(thing) + b"\n" for thing in things))


def _json(thing: Any, indent: int | None = None) -> bytes:
    encoded = to_json(thing, indent=indent)
    if sys.stdout.isatty():
        return UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded.decode()).encode()
    return encoded


def value_bytes(value: Any) -> bytes:
    """Text as it is, and anything else as JSON."""
    return value.encode() if isinstance(value, str) else to_json(value, indent=2) + b"\n"


def show_value(value: Any, *, end_line: bool) -> None:
    if not isinstance(value, str):
        write(_json(value, indent=2) + b"\n")
    elif sys.stdout.isatty():
        write(harmless(value.replace("\r\n", "\n").removesuffix("\n")).encode() + b"\n")
    else:
        write(value.encode() + b"\n" * (end_line and not value.endswith("\n")))


def columns(rows: Iterable[Sequence[object]]) -> str:
    cells = [[harmless(str("-" if cell is None else cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def state_label(state: str, final: bool) -> str:
    return "DONE (unchecked)" if state == "DONE" and final else state
