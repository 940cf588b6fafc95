"""The output: a CSV that Excel opens, and in which nothing runs."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import count
from typing import BinaryIO

from waybill.batches.taxonomy import SEPARATOR
from waybill.batches.verdicts import Verdict

ADDED_COLUMNS = ("label", "reason", "confidence", "status", "stage")
EXCEL_CELL_CHARS, EXCEL_ROWS = 32_767, 1_048_576
_FORMULA = re.compile(r"[\t\r]|[\s\x00]*[-=+@\uff1d\uff0b\uff0d\uff20]")  # some locales take the full-width signs too
_NUMBER = re.compile(r" *[-+](?:[$€£]?[.,]?[0-9]+(?:[.,' \xa0\u202f][0-9]+)*(?:[eE][-+]?[0-9]+)? ?[%$€£]?)? *")


def harmless(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from taking the cell for a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def added_columns(columns: Sequence[str]) -> list[str]:
    """All take the same suffix, so that they are seen to belong together."""
    taken = {column.strip().casefold() for column in columns}
    choices = ([f"{name}_{number}" if number > 1 else name for name in ADDED_COLUMNS] for number in count(1))
    return next(names for names in choices if taken.isdisjoint(names))


def write_csv(
    target: BinaryIO, columns: Sequence[str], rows: Iterable[tuple[list[str], Verdict]], delimiter: str
) -> list[str]:
    """Returns notes on what Excel cannot show. Whoever saved semicolons has an Excel that expects them."""
    text = io.TextIOWrapper(target, encoding="utf-8-sig", newline="")
    has_semicolons = delimiter == ";"
    writer = csv.writer(text, delimiter=";" if has_semicolons else ",")
    writer.writerow([*map(harmless, columns), *added_columns(columns)])
    written, longest = 1, 0
    for cells, verdict in rows:
        confidence = "" if verdict.confidence is None else f"{round(verdict.confidence, 4):g}"
        added = [f"{SEPARATOR} ".join(verdict.labels), verdict.reason]
        added += [confidence.replace(".", ",") if has_semicolons else confidence, verdict.status, verdict.stage]
        writer.writerow(map(harmless, [*cells, *[""] * (len(columns) - len(cells)), *added]))
        written, longest = written + 1, max(longest, 0, *map(len, cells))
    text.detach()
    excess = {f"{EXCEL_ROWS:,} rows": written > EXCEL_ROWS}
    excess[f"{EXCEL_CELL_CHARS:,} characters in a cell"] = longest > EXCEL_CELL_CHARS
    return [f"the output is whole, but Excel holds only {what}" for what, is_over in excess.items() if is_over]
