"""A project's receipts in the order of their commits.

A project has one writer at a time, so its receipts can be numbered with no gap. A commit adds one row, which lists
the stretch that it wrote of each run; the receipts themselves need no further index.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import json

from waybill.core.turn import Changes, StoredReceipt
from waybill.ledger.database import Database, Row, Session, Table
from waybill.ledger.receipts import read_receipts

COMMITS = Table("commits", {"position": "bigint", "stretches": "text"})
COMMIT_PAGE = 200


class Stretch(NamedTuple):
    run_id: str
    created_at: str  # tells the run from a later one that took its id after it was pruned
    first: int
    last: int


def commit_row(position: int, changes: Changes, receipts: dict[str, list[StoredReceipt]]) -> Row:
    """`position` is that of the commit's last receipt."""
    stretches = [(run, changes.runs[run].created_at, some[0].seq, some[-1].seq) for run, some in receipts.items()]
    return position, json.encode(stretches).decode()


class Feed:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def position(self) -> int:
        """Of the newest receipt."""
        async with self._database.reading() as session:
            found = await session.fetch("SELECT position FROM projects WHERE name = $1", self._project)
        return int(found[0][0]) if found else 0

    async def page(self, after: int, limit: int) -> tuple[list[tuple[int, StoredReceipt]], int]:
        """Receipts with their positions, and the position to go on from. Those of pruned runs are passed over."""
        wanted: list[tuple[int, Stretch]] = []  # each with the position of its first receipt
        async with self._database.reading() as session:
            for end, stretches in await self._commits(session, after):
                position = end - sum(each.last - each.first + 1 for each in stretches)  # of the receipt before
                for each in stretches:
                    first = each.first + max(0, after - position)
                    last = min(each.last, first + limit - 1)
                    if first <= last:
                        wanted.append((position + 1 + first - each.first, each._replace(first=first, last=last)))
                        limit -= last - first + 1
                        after = position + 1 + last - each.first
                    position += each.last - each.first + 1
            stored = await self._receipts(session, [each for _, each in wanted])
        numbered = [
            (position + seq - each.first, receipt)
            for position, each in wanted
            for seq in range(each.first, each.last + 1)
            if (receipt := stored.get((each.run_id, each.created_at, seq)))
        ]
        return numbered, after

    async def forget_pruned(self) -> None:
        """Remove the commits whose runs have all been pruned."""
        after = 0
        while True:
            async with self._database.writing() as session:
                if not (commits := await self._commits(session, after)):
                    return
                kept = await self._existing(session, [each for _, some in commits for each in some])
                gone = [end for end, some in commits if not any(each[:2] in kept for each in some)]
                query = "DELETE FROM commits WHERE project = $1 AND position = ANY($2)"
                await session.fetch(query, self._project, gone)
            after = commits[-1][0]

    async def _commits(self, session: Session, after: int) -> list[tuple[int, list[Stretch]]]:
        query = (
            "SELECT position, stretches FROM commits WHERE project = $1 AND position > $2 ORDER BY position LIMIT $3"
        )
        found = await session.fetch(query, self._project, after, COMMIT_PAGE)
        return [(end, json.decode(stretches, type=list[Stretch])) for end, stretches in found]

    async def _existing(self, session: Session, stretches: Sequence[Stretch]) -> set[tuple[str, str]]:
        query = "SELECT id, created_at FROM runs WHERE project = $1 AND id = EACH($2)"
        found = await session.fetch(query, self._project, list({each.run_id for each in stretches}))
        return {(row[0], row[1]) for row in found}

    async def _receipts(self, session: Session, wanted: list[Stretch]) -> dict[tuple[str, str, int], StoredReceipt]:
        """One query for each run, whose stretches follow each other."""
        firsts = {each[:2]: each.first for each in reversed(wanted)}
        lasts = {each[:2]: each.last for each in wanted}
        stored = {}
        for run in await self._existing(session, wanted) & firsts.keys():
            before = firsts[run] - 1
            for receipt in await read_receipts(session, self._project, run[0], before, lasts[run] - before):
                stored[*run, receipt.seq] = receipt
        return stored
