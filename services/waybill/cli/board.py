"""A run's progress, kept up from its transitions and printed as plain lines."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from waybill.cli.text import one_line, state_label, tell
from waybill.contracts.receipt import State
from waybill.operations.digest import is_folded
from waybill.operations.results import Transition

COUNT_EVERY_SECONDS = 5.0
_ROUTINE = (State.PENDING, State.REQUESTED, State.ACKNOWLEDGED)


@dataclass(slots=True)
class Row:
    id: str
    parent: "Row | None"
    is_folded: bool
    label: str = State.PENDING
    final: bool = False
    agent: str | None = None
    note: str | None = None
    children: Counter[str] | None = field(default=None)  # by label

    @property
    def is_background(self) -> bool:
        """The commander's turns, and the run's look-up of its repositories, which merges nothing."""
        return self.agent == "commander" or (self.agent == "merge" and self.id.startswith(":"))

    def tally(self) -> str:
        return ", ".join(f"{count:,} {label}" for label, count in (self.children or {}).items() if count)


class Board:
    def __init__(self, known_to: int) -> None:
        """Transitions up to `known_to` are no news."""
        self.rows: dict[str, Row] = {}
        self._known_to = known_to
        self._lines: list[str] = []
        self._to_count: dict[str, Row] = {}
        self._counted_at = time.monotonic()

    @contextmanager
    def shown(self) -> Iterator[None]:
        yield

    def add(self, transitions: Iterable[Transition]) -> None:
        for change in transitions:
            if (row := self.rows.get(change.step_id)) is None:
                row = self.rows[change.step_id] = self._new_row(change)
            is_check = row.parent is not None and row.parent.label == State.DONE  # which nothing checks in turn
            label = state_label(change.state, change.final and not is_check)
            if row.parent and row.parent.children is not None:
                row.parent.children[row.label] -= 1
                row.parent.children[label] += 1
            row.label, row.final, row.agent, row.note = label, change.final, change.agent or row.agent, change.note
            self._changed(row, change)
            if row.final and row.is_folded:
                del self.rows[row.id]

    def _new_row(self, change: Transition) -> Row:
        parent = self.rows.get(change.parent or "")
        if parent:
            parent.children = parent.children or Counter()
            parent.children[State.PENDING] += 1
        return Row(change.step_id, parent, is_folded(change.step_id))

    def _changed(self, row: Row, change: Transition) -> None:
        is_trouble = change.note is not None and change.kind != "asked" and change.state != State.CANCELLED
        if change.seq <= self._known_to or (row.is_background and not is_trouble):
            return
        if row.is_folded and not is_trouble:
            if row.parent and not row.parent.is_folded:
                self._to_count[row.parent.id] = row.parent
        elif is_trouble or change.state not in _ROUTINE:
            who = f" by {row.agent}" if row.agent and change.state == State.WORKING else ""
            again = " again, after" if change.kind == "retry" and row.note else ":" if row.note else ""
            tally = f": {row.tally()}" if row.final and row.children and row.agent is None and not row.note else ""
            headline = (row.note or "").partition("\nTraceback")[0]  # the result or the question has the rest
            self._lines.append(f"{row.id} {row.label}{who}{again} {one_line(headline)}".rstrip() + tally)

    def refresh(self) -> None:
        if time.monotonic() - self._counted_at > COUNT_EVERY_SECONDS:
            self._lines += [f"{row.id}: {row.tally()}" for row in self._to_count.values() if not row.final]
            self._to_count, self._counted_at = {}, time.monotonic()
        if self._lines:
            tell("\n".join(self._lines))
            self._lines = []
