"""Markdown in which an agent's text stays text: no link, image, mention, HTML or table cell comes of it."""

import re
from collections.abc import Iterable, Sequence

from waybill.core.encoding import harmless, shorten


def code(text: object) -> str:
    line = harmless(shorten(" ".join(str(text).split()), 200)).replace("`", r"\x60")
    return f"`{line}`" if line else ""


def block(text: str) -> str:
    text = harmless(shorten(text.replace("\r\n", "\n").strip("\n"), 2_000))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A bar ends a cell even inside code, and renderers differ on what escapes it."""
    cells = ([str(cell).replace("|", "¦") for cell in row] for row in (head, ["---"] * len(head), *rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)
