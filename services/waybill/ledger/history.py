"""Reading runs, their steps and their receipts."""

from collections.abc import AsyncIterator, Iterable
from typing import Any, NamedTuple

from pydantic_core import from_json

from waybill.contracts.errors import NotFound
from waybill.contracts.receipt import RunState
from waybill.core.state import Run, Step, task_id
from waybill.core.turn import StoredReceipt
from waybill.ledger import rows
from waybill.ledger.database import Database, Session
from waybill.ledger.receipts import read_receipts

RECEIPT_PAGE = 2_000


class Snapshot(NamedTuple):
    run: Run
    steps: list[Step]  # in the order of their creation, so the root is first


def no_such_run(run_id: str) -> NotFound:
    return NotFound(f"there is no run {run_id!r}; `waybill status` lists the runs")


async def read_run(session: Session, project: str, run_id: str) -> Run:
    found = await session.fetch("SELECT body FROM runs WHERE project = $1 AND id = $2", project, run_id)
    if not found:
        raise no_such_run(run_id)
    return rows.read_run(found[0][0])


async def read_steps(session: Session, project: str, run_id: str, step_ids: Iterable[str]) -> dict[str, Step]:
    """Those that exist, by id."""
    query = "SELECT body FROM steps WHERE project = $1 AND task_id = EACH($2)"
    found = await session.fetch(query, project, [task_id(run_id, each) for each in step_ids])
    return {step.id: step for step in (rows.read_step(body) for (body,) in found)}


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
            return [rows.read_run(body) for (body,) in await session.fetch(query, self._project, limit)]

    async def snapshot(self, run_id: str, *, only_root: bool = False, only_blocked: bool = False) -> Snapshot:
        first, beyond = rows.steps_of(run_id)
        async with self._database.reading() as session:
            run = await read_run(session, self._project, run_id)
            query = "SELECT body FROM steps WHERE project = $1 AND task_id >= $2 AND task_id < $3"
            query += " AND (task_id = $2 OR state = 'BLOCKED')" * only_blocked
            found = await session.fetch(query, self._project, first, task_id(run_id, "\x01") if only_root else beyond)
        return Snapshot(run, sorted((rows.read_step(body) for (body,) in found), key=lambda s: s.position))

    async def heads(self, run_ids: list[str]) -> dict[str, Snapshot]:
        """Those that exist, each with its root step unless it is RUNNING."""
        async with self._database.reading() as session:
            query = "SELECT id, body FROM runs WHERE project = $1 AND id = EACH($2)"
            found = await session.fetch(query, self._project, run_ids)
            heads = {run_id: Snapshot(rows.read_run(body), []) for run_id, body in found}
            if roots := [task_id(run.id) for run, _ in heads.values() if run.state != RunState.RUNNING]:
                query = "SELECT run_id, body FROM steps WHERE project = $1 AND task_id = EACH($2)"
                for run_id, body in await session.fetch(query, self._project, roots):
                    heads[run_id].steps.append(rows.read_step(body))
        return heads

    async def step(self, run_id: str, step_id: str) -> tuple[Run, Step]:
        async with self._database.reading() as session:
            run = await read_run(session, self._project, run_id)
            query = "SELECT body FROM steps WHERE project = $1 AND task_id = $2"
            found = await session.fetch(query, self._project, task_id(run_id, step_id))
        if not found:
            raise NotFound(f"run {run_id!r} has no step {step_id!r}; `waybill status {run_id}` lists its steps")
        return run, rows.read_step(found[0][0])

    async def some_steps(self, run_id: str, step_ids: set[str]) -> dict[str, Step]:
        async with self._database.reading() as session:
            return await read_steps(session, self._project, run_id, step_ids)

    async def runs_of_others(self, driver: str) -> list[Run]:
        """The open runs that this driver does not drive."""
        query = "SELECT body FROM runs WHERE project || '' = $1 AND ended_at IS NULL AND driver <> $2"
        async with self._database.reading() as session:
            return [rows.read_run(body) for (body,) in await session.fetch(query, self._project, driver)]

    async def agents_ever(self) -> set[str]:
        """Of every version of the team."""
        async with self._database.reading() as session:
            found = await session.fetch("SELECT body FROM teams WHERE project = $1", self._project)
        return {agent for (body,) in found for agent in from_json(body).get("agents", ())}

    async def receipt_page(self, run_id: str, after: int) -> list[StoredReceipt]:
        async with self._database.reading() as session:
            return await read_receipts(session, self._project, run_id, after, RECEIPT_PAGE)

    async def plan(self, plan_hash: str) -> Any:
        query = "SELECT body FROM plans WHERE project = $1 AND hash = $2"
        async with self._database.reading() as session:
            return from_json((await session.fetch(query, self._project, plan_hash))[0][0])

    async def receipts(self, run_id: str, after: int = 0) -> AsyncIterator[list[StoredReceipt]]:
        """In pages, up to the newest."""
        while page := await self.receipt_page(run_id, after):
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
