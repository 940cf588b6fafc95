"""Reading runs, their steps and their receipts."""

from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from pydantic_core import from_json

from waybill.contracts.errors import NotFound
from waybill.core.state import Run, Step, task_id
from waybill.core.turn import StoredReceipt
from waybill.ledger import rows
from waybill.ledger.database import Database, Session

RECEIPT_PAGE = 2_000


class Snapshot(NamedTuple):
    run: Run
    steps: list[Step]  # in the order of their creation, so the root is first


async def read_run(session: Session, project: str, run_id: str) -> Run:
    found = await session.fetch("SELECT body FROM runs WHERE project = $1 AND id = $2", project, run_id)
    if not found:
        raise NotFound(f"there is no run {run_id!r}; `waybill status` lists the runs")
    return rows.RUN.validate_json(found[0][0])


async def read_receipts(session: Session, project: str, run_id: str, after: int) -> list[StoredReceipt]:
    query = "SELECT seq, body, hash FROM receipts WHERE project = $1 AND run_id = $2 AND seq > $3 ORDER BY seq LIMIT $4"
    found = await session.fetch(query, project, run_id, after, RECEIPT_PAGE)
    return [StoredReceipt(run_id, seq, body.encode(), digest) for seq, body, digest in found]


class History:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def run(self, run_id: str) -> Run:
        async with self._database.reading() as session:
            return await read_run(session, self._project, run_id)

    async def runs(self, limit: int = 50, *, only_open: bool = False) -> list[Run]:
        """Newest first."""
        which = "AND ended_at IS NULL" if only_open else ""
        query = f"SELECT body FROM runs WHERE project || '' = $1 {which} ORDER BY created_at DESC LIMIT $2"
        async with self._database.reading() as session:
            return [rows.RUN.validate_json(body) for (body,) in await session.fetch(query, self._project, limit)]

    async def snapshot(self, run_id: str, *, only_root: bool = False) -> Snapshot:
        first, beyond = rows.steps_of(run_id)
        async with self._database.reading() as session:
            run = await read_run(session, self._project, run_id)
            query = "SELECT body FROM steps WHERE project = $1 AND task_id >= $2 AND task_id < $3"
            found = await session.fetch(query, self._project, first, task_id(run_id, "\x01") if only_root else beyond)
        return Snapshot(run, sorted((rows.STEP.validate_json(body) for (body,) in found), key=lambda s: s.position))

    async def plan(self, plan_hash: str) -> Any:
        query = "SELECT body FROM plans WHERE project = $1 AND hash = $2"
        async with self._database.reading() as session:
            return from_json((await session.fetch(query, self._project, plan_hash))[0][0])

    async def receipts(self, run_id: str, after: int = 0) -> AsyncIterator[list[StoredReceipt]]:
        """In pages, up to the newest."""
        while True:
            async with self._database.reading() as session:
                page = await read_receipts(session, self._project, run_id, after)
            if not page:
                return
            yield page
            after = page[-1].seq

    async def loads(self) -> dict[str, dict[str, int]]:
        """For each agent, how many steps are queued, mailed and owned."""
        query = "SELECT agent, lane, count(*) FROM steps WHERE project = $1 AND lane IS NOT NULL GROUP BY lane, agent"
        loads: dict[str, dict[str, int]] = {}
        async with self._database.reading() as session:
            for agent, lane, count in await session.fetch(query, self._project):
                loads.setdefault(agent, {})[lane] = count
        return loads
