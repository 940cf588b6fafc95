"""A large ledger, and what a step costs in it against one of a tenth of the size."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import asyncpg
from waybill.ledger import open_database
from waybill.ledger.database import Database, Session
from waybill.operations.home import ledger_file

from benchmarks.servers import Servers
from benchmarks.systems import FLEET_PROJECT, Setup, Waybill, as_the_command_does, chain_plan, running, team_folder
from benchmarks.workloads import Work, expect, measure, perform

SEED_RUNS = 200
SEED_DEPTH = 5
SEED = "00seed-"  # copies sort before the runs that are timed, as those of earlier days do
# By table: what picks the rows that are copied, and the columns in which a copy differs.
_RENAMED = f"replace({{0}}, '{SEED}', $1)"
_COPIED = {
    "runs": (f"id >= '{SEED}' AND id < '{SEED}g'", dict.fromkeys(("id", "body"), _RENAMED)),
    "steps": (f"task_id >= '{SEED}' AND task_id < '{SEED}g'", dict.fromkeys(("task_id", "run_id", "body"), _RENAMED)),
    "receipts": (f"run_id >= '{SEED}' AND run_id < '{SEED}g'", {"run_id": _RENAMED}),
}


class Filler:
    """Copies real runs under new ids, since to run them all would take minutes. A copy's chain of hashes is void."""

    def __init__(self, database: Database, project: str) -> None:
        self._database, self._project = database, project
        self._copies = 0
        self._receipts_per_copy = 0
        self._inbox: list[str] = []

    async def seed(self, system: Waybill) -> None:
        client, plan = system.clients[0], chain_plan(SEED_DEPTH)
        run_ids = [await client.submit(plan, {"start": start}, f"{SEED}{start:04x}") for start in range(SEED_RUNS)]
        results = await client.wait_many(run_ids)
        expect("the seed", [each.output for each in results], [start + SEED_DEPTH for start in range(SEED_RUNS)])
        self._receipts_per_copy = sum(each.seq for each in results)
        async with self._database.reading() as session:
            self._inbox = [row[0] for row in await session.fetch("SELECT message_id FROM inbox")]

    async def fill(self, receipts: int) -> None:
        while (self._copies + 1) * self._receipts_per_copy < receipts:
            self._copies += 1
            name = f"00copy{self._copies:05}-"
            async with self._database.writing() as session:
                for table, (which, changes) in _COPIED.items():
                    await self._copy(session, table, which, changes, name)
                await self._copy(
                    session, "inbox", "message_id = ANY($3)", {"message_id": "{0} || $1"}, name, self._inbox
                )
        async with self._database.reading() as session:
            stored = (
                await session.fetch("SELECT count(*) FROM runs WHERE project = $1 AND id LIKE '00copy%'", self._project)
            )[0][0]
        expect("the copying", stored, self._copies * SEED_RUNS)

    async def _copy(
        self, session: Session, table: str, which: str, changes: dict[str, str], name: str, *more: Any
    ) -> None:
        query = {
            "sqlite": "SELECT name FROM pragma_table_info($1)",
            "postgres": "SELECT attname FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0",
        }[self._database.dialect]
        columns = [row[0] for row in await session.fetch(query, table)]
        values = ", ".join(changes.get(column, "{0}").format(column) for column in columns)
        source = f"SELECT {values} FROM {table} WHERE project = $2 AND {which}"
        await session.fetch(f"INSERT INTO {table} ({', '.join(columns)}) {source}", name, self._project, *more)


@asynccontextmanager
async def seeded(
    setup: Setup, folder: Path, urls: tuple[str, str, str] | None = None
) -> AsyncIterator[tuple[Waybill, Filler]]:
    async with running(setup, folder, urls) as system:
        database = await open_database(urls[0] if urls else ledger_file(folder / ".waybill"))
        try:
            filler = Filler(database, FLEET_PROJECT if urls else "default")
            await filler.seed(system)
            yield system, filler
        finally:
            await database.close()


async def _settle(database_url: str) -> None:
    """Or PostgreSQL would do the upkeep of days of writing while the steps are timed."""
    connection = await asyncpg.connect(database_url)
    for statement in ("VACUUM ANALYZE", "CHECKPOINT"):
        await connection.execute(statement)
    await connection.close()


def measure_stored(mode: str, setup: Setup, servers: Servers, receipts: int, work: Work) -> dict[str, Any]:
    urls, work = servers.fleet_urls() if mode == "fleet" else None, replace(work, workloads=("many",))

    async def figures() -> dict[str, Any]:
        sizes = []
        with team_folder(setup) as folder:
            async with seeded(setup, folder, urls) as (system, filler):
                await perform(system, "many", work.runs, work.depth)  # or the smaller would pay for starting runners
                for size in (receipts // 10, receipts):
                    await filler.fill(size)
                    if urls:
                        await _settle(urls[0])
                    sizes.append({"receipts": size, **(await measure(system, work))["many"]})
        return {"sizes": sizes, "ratio": sizes[1]["ms_per_step"] / sizes[0]["ms_per_step"]}

    return as_the_command_does(figures())
