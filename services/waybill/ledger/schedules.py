"""A project's schedules. They change under the project's lock, as runs do."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple
from uuid import uuid4

from pydantic import TypeAdapter
from pydantic_core import to_json

from waybill.contracts.errors import NotFound, nearest
from waybill.contracts.receipt import State
from waybill.contracts.team import USER
from waybill.core.graph import Graph
from waybill.core.schedules import Schedule
from waybill.ledger import rows
from waybill.ledger.database import Database, Session
from waybill.ledger.transaction import transaction


@cache
def _adapter() -> TypeAdapter[Schedule]:
    return TypeAdapter(Schedule)


class Tally(NamedTuple):
    """Of the steps and items that a plan gave to agents."""

    verified: int
    unchecked: int
    failed: int  # and passed over


async def read_schedule(session: Session, project: str, name: str) -> Schedule | None:
    found = await session.fetch("SELECT body FROM schedules WHERE project = $1 AND name = $2", project, name)
    return _adapter().validate_json(found[0][0]) if found else None


async def write_schedule(session: Session, project: str, schedule: Schedule) -> None:
    row = (schedule.name, schedule.team_file, schedule.due_at, _adapter().dump_json(schedule).decode())
    await session.write(project, {rows.SCHEDULES: [row]})


class Schedules:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def all(self) -> list[Schedule]:
        async with self._database.reading() as session:
            found = await session.fetch("SELECT body FROM schedules WHERE project = $1 ORDER BY name", self._project)
        return [_adapter().validate_json(body) for (body,) in found]

    async def page(self, after: str, limit: int) -> list[Schedule]:
        query = "SELECT body FROM schedules WHERE project = $1 AND name > $2 ORDER BY name LIMIT $3"
        async with self._database.reading() as session:
            found = await session.fetch(query, self._project, after, limit)
        return [_adapter().validate_json(body) for (body,) in found]

    async def get(self, name: str) -> Schedule:
        async with self._database.reading() as session:
            return await self._existing(session, name)

    async def put(self, name: str, graph: Graph, make: Callable[[Schedule | None], Schedule]) -> Schedule:
        async with transaction(self._database, self._project) as locked:
            schedule = make(await read_schedule(locked.session, self._project, name))
            await locked.session.write(self._project, {rows.PLANS: [(graph.hash, to_json(graph.data).decode())]})
            await write_schedule(locked.session, self._project, schedule)
            await locked.mark(uuid4().hex, locked.head.counter)  # so that every sweep reads the schedules again
        return schedule

    async def change(self, name: str, make: Callable[[Schedule], Schedule | None]) -> Schedule:
        """If `make` gives None, the schedule is removed, and returned as it was."""
        async with transaction(self._database, self._project) as locked:
            old = await self._existing(locked.session, name)
            if new := make(old):
                await write_schedule(locked.session, self._project, new)
            else:
                query = "DELETE FROM schedules WHERE project = $1 AND name = $2"
                await locked.session.fetch(query, self._project, name)
            await locked.mark(uuid4().hex, locked.head.counter)
        return new or old

    async def tally(self, run_id: str) -> Tally:
        """Checks, decisions and delegations, whose ids hold a colon, are parts of the step that they serve."""
        first, beyond = rows.steps_of(run_id)
        planned = (
            "FROM steps WHERE project = $1 AND task_id > $2 AND task_id < $3 "
            "AND substr(task_id, length(run_id) + 1) NOT LIKE '%:%'"
        )
        by_agents = f"SELECT state, count(*) {planned} AND agent IS NOT NULL AND NOT (agent = ANY($4)) GROUP BY state"
        async with self._database.reading() as session:
            found = await session.fetch(by_agents, self._project, first, beyond, [USER])
            skipped = await session.fetch(f"SELECT body {planned} AND state = 'SKIPPED'", self._project, first, beyond)
        counts = {row[0]: row[1] for row in found}
        failed = sum(rows.read_step(body).error is not None for (body,) in skipped)
        return Tally(counts.get(State.VERIFIED, 0), counts.get(State.DONE, 0), failed)

    async def _existing(self, session: Session, name: str) -> Schedule:
        if schedule := await read_schedule(session, self._project, name):
            return schedule
        known = await session.fetch("SELECT name FROM schedules WHERE project = $1", self._project)
        raise NotFound(f"there is no schedule {name!r}{nearest(name, (row[0] for row in known))}")
