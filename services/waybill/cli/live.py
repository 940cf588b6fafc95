"""A run's progress as a table that updates in place."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from waybill.cli.board import Board, Row
from waybill.cli.text import one_line
from waybill.operations.digest import SHOWN_ITEMS
from waybill.operations.results import Transition

_STYLES = {"VERIFIED": "green", "WORKING": "cyan", "BLOCKED": "yellow", "FAILED": "red", "PENDING": "dim"}
_UNFOLDED_CHILDREN = SHOWN_ITEMS // 2


class LiveBoard(Board):
    def __init__(self, known_to: int) -> None:
        super().__init__(known_to)
        self._console = Console(stderr=True)
        self._live: Live | None = None
        self._listed: dict[str, Row] = {}
        self._is_stale = True

    @contextmanager
    def shown(self) -> Iterator[None]:
        with Live(console=self._console, auto_refresh=False, redirect_stdout=False) as self._live:
            self._is_stale = True
            yield

    def _changed(self, row: Row, change: Transition) -> None:
        self._is_stale = True
        if not row.is_folded and not row.is_background:
            self._listed[row.id] = row

    def refresh(self) -> None:
        if self._live and self._is_stale:
            self._is_stale = False
            self._live.update(self._table(), refresh=True)

    def _table(self) -> Table:
        children: dict[str, list[Row]] = {}
        for row in self._listed.values():
            children.setdefault(row.parent.id if row.parent else "", []).append(row)
        rows = list(_walk(children, "", 0))
        table, room = Table.grid(padding=(0, 2)), max(3, self._console.height - 3)
        for _ in range(3):
            table.add_column(no_wrap=True)
        table.add_column()
        # What is too long for the screen gives up its finished rows first.
        finished = [row.id for _, row in rows if row.final]
        dropped = set(finished[: max(0, len(rows) - room)])
        kept = [(depth, row) for depth, row in rows if row.id not in dropped][:room]
        for depth, row in kept:
            # Text, unlike a string, is never read as markup.
            detail = one_line(row.note or "") or ("" if row.agent else row.tally())
            table.add_row(
                Text("  " * depth + row.id),
                Text(row.label, style=_STYLES.get(row.label, "")),
                Text(one_line(row.agent or ""), style="dim"),
                Text(detail, no_wrap=True, overflow="ellipsis"),
            )
        if len(kept) < len(rows):
            table.add_row(Text(f"and {len(rows) - len(kept):,} more", style="dim"))
        return table


def _walk(children: dict[str, list[Row]], parent: str, depth: int) -> Iterator[tuple[int, Row]]:
    for row in children.get(parent, ()):
        yield depth, row
        if row.children and row.children.total() <= _UNFOLDED_CHILDREN:
            yield from _walk(children, row.id, depth + 1)
