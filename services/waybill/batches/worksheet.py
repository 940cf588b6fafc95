"""One command's rows and items, in a temporary database so that memory does not grow with the data.

It holds nothing that a restart needs, and SQLite unlinks it at once, so even a killed process leaves no file.
"""

import json
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pydantic_core import from_json, to_json

from waybill.batches.answers import ID_CHARS, Answer, item_key
from waybill.batches.cutting import Item
from waybill.batches.reading import DataFile
from waybill.batches.taxonomy import SEPARATOR, Taxonomy
from waybill.contracts.errors import Refused

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE rows (cells blob, key text, truth blob);
-- An item waits at its stage until it is settled. Its stage is null if it is outside the sample.
CREATE TABLE items (key text UNIQUE, stage integer DEFAULT 0, is_settled integer DEFAULT 0, text text);
CREATE TABLE answers (key text, stage integer, body text, PRIMARY KEY (key, stage)) WITHOUT ROWID;
"""
PAGE_ITEMS = 2_000
_WAITING = "items.stage = ? AND NOT is_settled"


class Outcome(NamedTuple):
    """Of one row."""

    cells: list[str]
    truth: list[str] | None
    stage: int | None  # the last that it reached; None if it has no text
    answer: Answer | None  # that stage's


class Worksheet:
    def __init__(self) -> None:
        self._db = sqlite3.connect("", isolation_level=None)
        self._db.executescript(_SCHEMA)
        self._db.execute("BEGIN")
        self.rows = self.texts = self.chosen = 0
        self.content = ""  # the hash of its texts, in order
        self._is_sample = False

    def close(self) -> None:
        self._db.close()

    def fill(self, data: DataFile, labelled: str | None, taxonomy: Taxonomy) -> None:
        width, text_at, truth_at = 0, None, None
        for line, cells in data.rows:
            known, width = width, len(data.columns)
            if width > known and data.names_any((data.column, labelled), known):
                text_at, truth_at = data.place_of(data.column), data.place_of(labelled) if labelled else None
            text = _cell(cells, text_at).replace("\r\n", "\n").replace("\r", "\n")
            text = unicodedata.normalize("NFC", text)
            key = item_key(text) if text else None
            try:
                truth = _true_labels(_cell(cells, truth_at), taxonomy)
            except ValueError as error:
                raise data.fault(line, f"the true label in column {labelled!r}: {error}") from None
            self._db.execute("INSERT INTO rows VALUES (?, ?, ?)", (to_json(cells), key, truth and to_json(truth)))
            self.rows += 1
            if key and self._db.execute("INSERT OR IGNORE INTO items (key, text) VALUES (?, ?)", (key, text)).rowcount:
                self.texts, self.content = self.texts + 1, item_key(self.content + key)
        self.chosen = self.texts
        if not self.rows:
            raise Refused(f"{data.path} has no rows of data")
        for name in filter(None, (data.column, labelled)):
            if data.place_of(name) is None:
                raise data.no_such_column(name)
        if not self.texts:
            raise Refused(f"{data.path}: the column {data.column!r} is empty in every row")
        if labelled and not self._db.execute("SELECT 1 FROM rows WHERE truth NOTNULL AND key NOTNULL").fetchone():
            raise Refused(f"{data.path}: no row has both a text and a true label in the column {labelled!r}")

    def keep_sample(self, size: int, *, only_labelled: bool) -> None:
        """Keys are hashes, so the lowest are a random sample: the same each time, and part of any larger one."""
        pool = "SELECT DISTINCT key FROM rows WHERE key NOTNULL" + " AND truth NOTNULL" * only_labelled
        query = f"UPDATE items SET stage = NULL WHERE key NOT IN ({pool} ORDER BY key LIMIT ?)"
        self.chosen -= self._db.execute(query, (size,)).rowcount
        self._is_sample = True

    def waiting_keys(self, stage: int, after: int, upto: int) -> Iterator[list[str]]:
        """In pages. Items are numbered from 1, in the order of the file."""
        query = f"SELECT rowid, key FROM items WHERE {_WAITING} AND rowid > ? AND rowid <= ? ORDER BY rowid LIMIT ?"
        while page := self._db.execute(query, (stage, after, upto, PAGE_ITEMS)).fetchall():
            after = page[-1][0]
            yield [key for _, key in page]

    def waiting_items(self, stage: int, after: int, upto: int) -> Iterator[Item]:
        query = (
            "SELECT key, text, body FROM items LEFT JOIN answers USING (key, stage) "
            f"WHERE {_WAITING} AND items.rowid > ? AND items.rowid <= ? ORDER BY items.rowid"
        )
        for key, text, body in self._db.execute(query, (stage, after, upto)):
            yield {"id": key[:ID_CHARS], "text": text} | ({"problem": from_json(body)["problem"]} if body else {})

    def first_unasked(self, stage: int) -> int:
        query = f"SELECT items.rowid FROM items LEFT JOIN answers USING (key, stage) WHERE {_WAITING} AND body ISNULL"
        return int((self._db.execute(f"{query} ORDER BY items.rowid", (stage,)).fetchone() or [1])[0])

    def number_of(self, item: Item) -> int:
        return int(self._db.execute("SELECT rowid FROM items WHERE key = ?", (item_key(item["text"]),)).fetchone()[0])

    def note(self, stage: int, key: str, answer: Answer, *, passes_on: bool) -> None:
        body = answer.model_dump_json(exclude_defaults=True, exclude={"wording", "order"})
        self._db.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", (key, stage, body))
        if not answer.problem:
            change = "stage = stage + 1" if passes_on else "is_settled = 1"
            self._db.execute(f"UPDATE items SET {change} WHERE key = ?", (key,))

    def outcomes(self) -> Iterator[Outcome]:
        """Of every row, or of those in the sample."""
        query = (
            "SELECT cells, truth, stage, body FROM rows LEFT JOIN items USING (key) LEFT JOIN answers "
            f"USING (key, stage) {'WHERE stage NOTNULL' * self._is_sample} ORDER BY rows.rowid"
        )
        for cells, truth, stage, body in self._db.execute(query):
            yield Outcome(
                from_json(cells), truth and from_json(truth), stage, body and Answer.model_validate_json(body)
            )

    def answers(self) -> Iterable[tuple[int, Answer]]:
        """Of every item, at each stage that it reached."""
        found = self._db.execute("SELECT stage, body FROM answers")
        return ((stage, Answer.model_validate_json(body)) for stage, body in found)

    def answers_with_truth(self, stage: int) -> Iterable[tuple[Answer, list[str]]]:
        query = "SELECT body, truth FROM rows JOIN answers USING (key) WHERE stage = ? AND truth NOTNULL"
        found = self._db.execute(query, (stage,))
        return ((Answer.model_validate_json(body), from_json(truth)) for body, truth in found)


def _cell(cells: list[str], place: int | None) -> str:
    return cells[place].strip() if place is not None and place < len(cells) else ""


def _true_labels(cell: str, taxonomy: Taxonomy) -> list[str] | None:
    """A label that the taxonomy no longer has is taken through its maps."""
    if not cell:
        return None
    if taxonomy.kind != "multiple":
        labels = [cell]
    elif cell.startswith("["):  # a list in JSON Lines
        labels = [str(label) for label in json.loads(cell)]
    else:
        labels = [label.strip() for label in cell.split(SEPARATOR) if label.strip()]
    known = [label if label.casefold() in taxonomy.allowed else _migrated(label, taxonomy) for label in labels]
    return taxonomy.checked(known) or None


def _migrated(label: str, taxonomy: Taxonomy) -> str:
    return (taxonomy.carried([label], 1) or [label])[0]
