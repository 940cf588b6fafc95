"""What the ledger still names, and the removal of plans and batch answers that it does not."""

import asyncio
import re
from collections.abc import AsyncIterator, Collection
from typing import Any

from waybill.ledger.database import Database
from waybill.ledger.transaction import transaction

PAGE = 500
HASH = re.compile("[0-9a-f]{64}")
# Table, key, where the key starts, and text. A name only ever moves down this list, from a schedule into a receipt
# say, so a scan in this order cannot miss one. A shared effect outlives its receipts, and so comes last.
_SOURCES: tuple[tuple[str, str, tuple[Any, ...], str], ...] = (
    ("schedules", "name", ("",), "body"),
    ("grants", "run_id, sha256, dispatch", ("", "", 0), "sha256"),
    ("receipts", "run_id, last_seq", ("", 0), "bodies"),
    ("calls", "shared_key, stamp", ("", 0), "body"),
)


class Leftovers:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def plans(self) -> set[str]:
        return set(await self._column("SELECT hash FROM plans WHERE project = $1"))

    async def busy_since(self) -> str | None:
        """When the oldest run with an open attempt began."""
        query = (
            "SELECT min(created_at) FROM runs WHERE project = $1 "
            "AND id IN (SELECT run_id FROM steps WHERE project = $1 AND lane = 'owned')"
        )
        return (await self._column(query))[0] or None

    async def named(self, hashes: set[str]) -> set[str]:
        """Those that stand anywhere in the project's records, in whatever role. It takes no lock."""
        found: set[str] = set()
        for source in _SOURCES if hashes else ():
            async for text in self._texts(*source):
                found |= hashes.intersection(HASH.findall(text))
        return found

    async def remove_plans(self, unnamed: set[str], scanned_from: str) -> int:
        """But for those taken up since the scan began. A run or schedule that comes later stores its plan again."""
        if not unnamed:
            return 0
        query = (
            "SELECT body FROM runs WHERE project = $1 AND (ended_at IS NULL OR ended_at >= $2) "
            "UNION ALL SELECT body FROM schedules WHERE project = $1"
        )
        async with transaction(self._database, self._project) as locked:
            bodies = await locked.session.fetch(query, self._project, scanned_from)
            gone = list(unnamed.difference(*(HASH.findall(body) for (body,) in bodies)))
            await locked.session.fetch("DELETE FROM plans WHERE project = $1 AND hash = ANY($2)", self._project, gone)
        return len(gone)

    async def remove_answers(self, removed_runs: Collection[str]) -> int:
        """A batch job goes with its last run, and the answers to a question with the last job that asked it."""
        if not removed_runs:
            return 0
        project, removed = self._project, set(removed_runs)
        query = (
            "SELECT job, run_id, summary IS NULL, "
            "EXISTS (SELECT 1 FROM runs WHERE runs.project = $1 AND runs.id = job_runs.run_id) "
            "FROM job_runs WHERE project = $1"
        )
        async with self._database.writing() as session:
            noted = await session.fetch(query, project)
            # A run is noted before it is submitted.
            live = {job for job, run, is_open, exists in noted if exists or (is_open and run not in removed)}
            gone = [run for job, run, *_ in noted if job not in live]
            await session.fetch("DELETE FROM job_runs WHERE project = $1 AND run_id = ANY($2)", project, gone)
        query = "SELECT DISTINCT question FROM job_answers WHERE project = $1"
        return sum([await self._remove_answers_to(question) for question in await self._column(query)])

    async def _remove_answers_to(self, question: str) -> int:
        """A step may have answered another question than its run was noted for, so its answers' sources count too."""
        project, where = self._project, "WHERE project = $1 AND question = $2"
        async with self._database.writing() as session:
            if await session.fetch(f"SELECT 1 FROM job_runs {where} LIMIT 1", project, question):
                return 0
            query = f"SELECT source, count(*) FROM job_answers {where} GROUP BY source"
            sources = await session.fetch(query, project, question)
            runs = list({source.partition("/")[0] for source, _ in sources})
            if await session.fetch("SELECT 1 FROM job_runs WHERE project = $1 AND run_id = ANY($2)", project, runs):
                return 0
            names = [source for source, _ in sources]
            await session.fetch(f"DELETE FROM job_answers {where} AND source = ANY($3)", project, question, names)
        return sum(count for _, count in sources)

    async def _texts(self, table: str, key: str, after: tuple[Any, ...], text: str) -> AsyncIterator[str]:
        places = ", ".join(f"${2 + at}" for at in range(len(after)))
        where = f"WHERE project = $1 AND ({key}) > ({places})"
        query = f"SELECT {key}, {text} FROM {table} {where} ORDER BY {key} LIMIT {PAGE}"
        while True:
            async with self._database.reading() as session:
                page = await session.fetch(query, self._project, *after)
            if not page:
                return
            after = tuple(page[-1])[:-1]
            yield " ".join(row[-1] for row in page)
            await asyncio.sleep(0)  # on SQLite a read never yields

    async def _column(self, query: str) -> list[str]:
        async with self._database.reading() as session:
            return [value for (value,) in await session.fetch(query, self._project)]
