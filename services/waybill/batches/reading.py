"""Data files as people save them: tables, JSON Lines and plain text. Each is read once, a row at a time."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from waybill.batches.taxonomy import fold
from waybill.contracts.errors import Refused, nearest
from waybill.contracts.limits import MAX_COLUMNS, MAX_ROW_CHARS
from waybill.core.encoding import clean
from waybill.files.report import Unreadable

HEADER_LINES = 50  # the header is among the first so many
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\ud800"  # for a table of one column, in which a comma parts nothing. No line can hold it
_UNDECODED = re.compile("[\ud800-\udfff]")
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


class Row(NamedTuple):
    line: int
    cells: list[str]  # perhaps fewer than there are columns


class DataFile:
    def __init__(self, path: Path, column: str | None, encoding: str) -> None:
        self.path = path
        self.columns: list[str] = []  # of JSON Lines, those met so far
        self.delimiter = ","
        self.header_line = 0  # set if something other than blank lines stands above the header
        self._encoding = encoding
        suffix = path.suffix.lower()
        if suffix in _WORKBOOKS:
            raise Refused(f"{path} is a workbook; save the sheet as CSV UTF-8, and give that file")
        if column is None and suffix != ".txt":
            raise Refused(f"name the column of {path} that holds the texts, with --column. Plain text goes in a .txt")
        self.column = column or "text"
        if column is None:
            self.rows = self._plain_text()
        else:
            self.rows = self._json_lines() if suffix in _JSON_LINES else self._table()

    def place_of(self, name: str) -> int | None:
        places = _places(name, self.columns)
        if len(places) > 1:
            raise Refused(f"{self.path} has {len(places)} columns called {name!r}; rename all but one")
        return places[0] if places else None

    def names_any(self, names: Iterable[str | None], start: int) -> bool:
        """Whether the columns from `start` on have one of these."""
        return any(_places(name, self.columns[start:]) for name in names if name)

    def no_such_column(self, name: str) -> Refused:
        known = {column.strip()[:60] for column in self.columns} - {""}
        return Refused(f"{self.path} has no column {name!r}{nearest(name, known)}")

    def fault(self, line: int, cause: str) -> Unreadable:
        return Unreadable(str(self.path), [(line, cause)])

    def _lines(self) -> Iterator[str]:
        advice = "name its encoding, as in --encoding cp1252 or --encoding utf-16, or save it as UTF-8"
        wrong, number = f"the file is not {self._encoding}; {advice}", 0
        try:
            with self.path.open(encoding=self._encoding, errors="surrogateescape", newline="") as file:
                while line := file.readline(MAX_ROW_CHARS + 1):
                    number += 1
                    if _UNDECODED.search(line) or (number == 1 and "\0" in line):
                        raise self.fault(number, wrong)
                    if len(line) > MAX_ROW_CHARS:
                        raise self.fault(number, f"the line has more than {MAX_ROW_CHARS:,} characters, the limit")
                    yield line.removeprefix("\ufeff")
        except UnicodeError:
            raise self.fault(number + 1, f"from here or soon after, {wrong}") from None
        except LookupError:
            raise Refused(f"--encoding {self._encoding!r} is unknown; usual ones are cp1252 and utf-16") from None
        except OSError as error:
            raise Refused(f"{self.path} cannot be read: {error.strerror}") from None

    def _plain_text(self) -> Iterator[Row]:
        self.columns = [self.column]
        return (Row(number, [line.rstrip("\r\n")]) for number, line in enumerate(self._lines(), 1) if line.strip())

    def _json_lines(self) -> Iterator[Row]:
        places: dict[str, int] = {}
        for number, record in self._json_values():
            if not isinstance(record, dict):
                raise self.fault(number, 'each line, or each item of a list, must be an object such as {"text": "…"}')
            for key in record:
                if places.setdefault(key, len(places)) == len(self.columns):
                    self.columns.append(clean(key))
            if len(places) > MAX_COLUMNS:
                raise self.fault(number, f"the objects have more than {MAX_COLUMNS:,} different keys, the limit")
            cells = [""] * len(places)
            for key, value in record.items():
                cells[places[key]] = _cell(value)
            yield Row(number, cells)

    def _json_values(self) -> Iterator[tuple[int, Any]]:
        lines, is_first = self._lines(), True
        for number, line in enumerate(lines, 1):
            if is_first and line.lstrip().startswith("["):
                listed = self._parsed(number, self._whole(number, chain([line], lines)), "this is no JSON list")
                yield from ((number, item) for item in listed)
                return
            if line.strip():
                is_first = False
                yield (
                    number,
                    self._parsed(number, line.rstrip(), "JSON Lines has one object on each line, and this is none"),
                )

    def _whole(self, number: int, lines: Iterator[str]) -> str:
        text = io.StringIO()
        for line in lines:
            text.write(line)
            if text.tell() > MAX_ROW_CHARS:
                advice = "write one object on each line, as `jq -c '.[]'` does"
                raise self.fault(number, f"a JSON list may have {MAX_ROW_CHARS:,} characters; {advice}")
        return text.getvalue()

    def _parsed(self, number: int, text: str, complaint: str) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            raise self.fault(number + error.lineno - 1, f"{complaint}: {error.msg} (column {error.colno})") from None
        except (ValueError, RecursionError) as error:
            raise self.fault(number, f"{complaint}: {error}") from None

    def _table(self) -> Iterator[Row]:
        csv.field_size_limit(MAX_ROW_CHARS)
        lines = self._lines()
        head, delimiters = list[str](), _DELIMITERS
        while len(head) < HEADER_LINES and sum(map(len, head)) < MAX_ROW_CHARS and (more := next(lines, "")):
            head.append(more)
        if head and head[0].startswith("```"):
            raise self.fault(1, "this is a Markdown fence, not CSV; delete the ``` lines")
        if head and (declared := re.fullmatch(r'"?sep=([^"\r\n])"?[,;\t ]*\s*', head[0], re.IGNORECASE)):
            head[0], delimiters = "\n", declared[1]
        header, delimiter = self._find_header(head, delimiters)
        self.columns, self.delimiter = header.cells, delimiter
        if any(line.strip(f"{delimiter} \r\n") for line in head[: header.line - 1]):
            self.header_line = header.line
        rest, width = chain(head[header.line - 1 :], lines), len(header.cells)
        records = _records(rest, delimiter if width > 1 else _NO_DELIMITER, header.line, strict=True)
        try:
            for line, cells in islice(records, 1, None):
                if len(cells) > width and _filled(cells[width:]):
                    cause = f"the row has {len(cells)} cells and the header {width}, so its text may be cut or shifted"
                    raise self.fault(line, f"{cause}; quote any cell that holds {delimiter!r}, or name the column")
                if _filled(cells):
                    yield Row(line, cells[:width])
        except _BadRecord as error:
            raise self.fault(*error.args) from None

    def _find_header(self, head: list[str], delimiters: str) -> tuple[Row, str]:
        """The first row that names the column, under the delimiter that gives it the most cells."""
        found, widest = [], list[str]()
        for delimiter in delimiters:
            above, has_gap = 0, True
            with suppress(_BadRecord):  # under the wrong delimiter, or met again and named later
                for row in _records(iter(head), delimiter, 1, strict=False):
                    filled = _filled(row.cells)
                    # A title is narrower than the header, or set off from it. So a row of data is not taken for one.
                    if filled and (has_gap or filled > above):
                        if _places(self.column, row.cells):
                            found.append((row, delimiter))
                        if filled > _filled(widest) and all(len(cell) < 60 for cell in row.cells):
                            widest = row.cells
                    above, has_gap = max(above, filled), not filled
        if not found:
            self.columns = widest
            raise self.no_such_column(self.column) if "".join(head).strip() else Refused(f"{self.path} is empty")
        return min(found, key=lambda each: (_filled(each[0].cells) == 1, each[0].line, -len(each[0].cells)))


class _BadRecord(Exception):
    """With its line and its cause."""


def _records(lines: Iterator[str], delimiter: str, first_line: int, *, strict: bool) -> Iterator[Row]:
    reader, line = csv.reader(lines, delimiter=delimiter, strict=strict), first_line
    try:
        for cells in reader:
            yield Row(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        if "limit" in str(error):
            raise _BadRecord(line, f"a cell has over {MAX_ROW_CHARS:,} characters, or a quote is left open") from None
        cause = 'a quote in this row is left open, or text follows its end; inside a quoted cell, write " as ""'
        raise _BadRecord(line, cause) from None


def _places(name: str, columns: Sequence[str]) -> list[int]:
    exact = [place for place, column in enumerate(columns) if column == name]
    return exact or [place for place, column in enumerate(columns) if _folded(column) == _folded(name)]


def _folded(name: str) -> str:
    return " ".join(fold(name).split())


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell and not cell.isspace())


def _cell(value: Any) -> str:
    return clean(value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False))
