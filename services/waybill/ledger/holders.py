"""Who has the holds that steps wait for."""

from collections import defaultdict
from typing import NamedTuple

from pydantic_core import from_json

from waybill.core.state import Run, Step
from waybill.ledger import rows
from waybill.ledger.database import Database
from waybill.ledger.transaction import DRIVEN

_DRIVER = "(SELECT driver FROM runs WHERE runs.project = steps.project AND runs.id = steps.run_id)"


class Holds(NamedTuple):
    holders: dict[str, list[str]]  # task ids, by hold
    paces: dict[str, float]


class Holders:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def current(self) -> Holds:
        query = "SELECT task_id, holds FROM steps WHERE project = $1 AND holds IS NOT NULL"
        async with self._database.reading() as session:
            found = await session.fetch(query, self._project)
            paces = await session.fetch("SELECT name, ready_at FROM paces WHERE project = $1", self._project)
        holders = defaultdict(list)
        for task, holds in sorted(map(tuple, found)):
            for name in from_json(holds):
                holders[name].append(task)
        return Holds(dict(holders), {row[0]: row[1] for row in paces})

    async def steps_of(self, agent: str, limit: int) -> list[tuple[Run, Step]]:
        """Those in its mailbox, then those that are owned, then the queued; each kind by rank."""
        query = (
            "SELECT runs.body, steps.body FROM steps JOIN runs ON runs.project = steps.project AND runs.id = run_id "
            "WHERE steps.project = $1 AND lane IS NOT NULL AND agent = $2 ORDER BY lane, rank LIMIT $3"
        )
        async with self._database.reading() as session:
            found = await session.fetch(query, self._project, agent, limit)
        return [(rows.read_run(run), rows.read_step(step)) for run, step in found]

    async def in_the_way_of(self, driver: str) -> dict[str, str]:
        """The runs of others that have a hold which a step of this driver waits for, with their drivers."""
        others = f"SELECT run_id, {_DRIVER}, holds FROM steps WHERE project = $1 AND holds IS NOT NULL AND NOT {DRIVEN}"
        waits = f"SELECT 1 FROM steps WHERE project = $1 AND lane = 'queued' AND line = $3 AND {DRIVEN} LIMIT 1"
        runs: defaultdict[str, dict[str, str]] = defaultdict(dict)
        blocking: dict[str, str] = {}
        async with self._database.reading() as session:
            for run_id, its_driver, holds in await session.fetch(others, self._project, driver):
                for name in from_json(holds):
                    runs[name][run_id] = its_driver
            for name, holders in runs.items():
                if await session.fetch(waits, self._project, driver, name):
                    blocking |= holders
        return blocking
