"""Runs and steps a page at a time, along indexes that exist for other reasons."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from waybill.core.state import Run, Step, task_id
from waybill.ledger import rows
from waybill.ledger.database import Database
from waybill.ledger.history import read_run


class StepsRead(NamedTuple):
    run: Run
    page: list[Step]
    known: dict[str, Step]  # the page's, and those that they refer to


class Pages:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def runs(self, created_at: str, run_id: str, limit: int, *, only_open: bool) -> list[Run]:
        """Newest first, after the given one."""
        query = (
            "SELECT body FROM runs WHERE project || '' = $1 AND created_at <= $2 AND (created_at < $2 OR id < $3) "
            f"{'AND ended_at IS NULL' * only_open} ORDER BY created_at DESC, id DESC LIMIT $4"
        )
        async with self._database.reading() as session:
            found = await session.fetch(query, self._project, created_at, run_id, limit)
        return [rows.read_run(body) for (body,) in found]

    async def steps(
        self,
        run_id: str,
        after: str,
        limit: int,
        *,
        prefix: str,
        states: Sequence[str],
        refers_to: Callable[[list[Step], Mapping[str, Step]], Iterable[str]],
    ) -> StepsRead:
        """In the order of their ids. `refers_to` is asked for further ids until it names none that is new."""
        query = (
            "SELECT body FROM steps WHERE project = $1 AND task_id >= $2 AND task_id < $3 AND state = ANY($4) "
            "ORDER BY task_id LIMIT $5"
        )
        first = task_id(run_id, max(f"{after}\x01", prefix))
        beyond = task_id(run_id, f"{prefix}\U0010ffff")
        async with self._database.reading() as session:
            run = await read_run(session, self._project, run_id)
            found = await session.fetch(query, self._project, first, beyond, list(states), limit)
            page = [rows.read_step(body) for (body,) in found]
            known = {step.id: step for step in page}
            asked = set(known)
            query = "SELECT body FROM steps WHERE project = $1 AND task_id = ANY($2)"
            while wanted := set(refers_to(page, known)) - asked:
                asked |= wanted
                found = await session.fetch(query, self._project, [task_id(run_id, each) for each in wanted])
                known |= {step.id: step for step in (rows.read_step(body) for (body,) in found)}
        return StepsRead(run, page, known)
