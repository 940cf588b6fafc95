"""What the orchestrator's chores read and remove."""

from typing import NamedTuple
from uuid import uuid4

from waybill.contracts.limits import PAGE_STEPS
from waybill.core.watch import Claim
from waybill.ledger.audit import delete_state
from waybill.ledger.database import Database
from waybill.ledger.transaction import DRIVEN, Head, Parcel, transaction

PRUNE_PAGE = 10_000
TICK_PAGE = 100


class Survey(NamedTuple):
    """The state of the runs that one driver answers for."""

    head: Head
    claims: list[Claim]
    timers: list[tuple[float, str]]  # the earliest, with their task ids
    ticks: list[tuple[float, str]]  # likewise, with the names of their schedules
    has_outbox: bool  # only a commit adds to it


class Upkeep:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def survey(self, driver: str, earlier: Survey | None, team_file: str | None = None) -> Survey:
        """The earlier survey itself, if nothing has been committed since. Schedules are those of the `team_file`."""
        async with self._database.reading() as session:
            query = "SELECT last_turn, counter, team_version FROM projects WHERE name = $1"
            head = next((Head(*row) for row in await session.fetch(query, self._project)), Head())
            if earlier and earlier.head == head and not earlier.has_outbox:
                return earlier
            claims = await session.fetch(
                "SELECT task_id, agent, state, dispatch, owner, timeout_seconds FROM steps "
                f"WHERE project = $1 AND lane IN ('mailed', 'owned') AND {DRIVEN}",
                self._project,
                driver,
            )
            timers = await session.fetch(
                f"SELECT wake_at, task_id FROM steps WHERE project = $1 AND wake_at IS NOT NULL AND {DRIVEN} "
                f"ORDER BY wake_at LIMIT {PAGE_STEPS}",
                self._project,
                driver,
            )
            query = (
                "SELECT due_at, name FROM schedules WHERE project = $1 AND team_file IN ('', $2) "
                f"AND due_at IS NOT NULL ORDER BY due_at LIMIT {TICK_PAGE}"
            )
            found = [] if team_file is None else await session.fetch(query, self._project, team_file)
            query = "SELECT 1 FROM outbox WHERE project = $1 AND driver = $2 LIMIT 1"
            has_outbox = bool(await session.fetch(query, self._project, driver))
        ticks = [(at, name) for at, name in found]
        return Survey(head, [Claim(*row) for row in claims], [(at, task) for at, task in timers], ticks, has_outbox)

    async def backlogged_lines(self) -> list[str]:
        """One index look-up for each line, however long it is."""
        query = "SELECT line FROM steps WHERE project = $1 AND lane = 'queued' AND line > $2 ORDER BY line LIMIT 1"
        lines: list[str] = []
        async with self._database.reading() as session:
            while found := await session.fetch(query, self._project, lines[-1] if lines else ""):
                lines.append(found[0][0])
        return lines

    async def unsent(self, driver: str, before: float) -> list[Parcel]:
        query = (
            "SELECT id, address, message FROM outbox WHERE project = $1 AND driver = $2 AND created_at < $3 "
            "ORDER BY created_at, id LIMIT 500"
        )
        async with self._database.reading() as session:
            return [Parcel(*row) for row in await session.fetch(query, self._project, driver, before)]

    async def forget_sent(self, parcel_ids: list[str]) -> None:
        async with self._database.writing() as session:
            await session.fetch("DELETE FROM outbox WHERE id = ANY($1)", parcel_ids)

    async def prune_messages(self, before: float) -> int:
        """Old inbox rows, and outbox rows that a dead process left. Requests that still matter are sent again."""
        removed = 0
        for table, key, age in (("inbox", "message_id", "received_at"), ("outbox", "id", "created_at")):
            page = f"SELECT {key} FROM {table} WHERE {age} < $2 AND project = $1 LIMIT {PRUNE_PAGE}"
            count = PRUNE_PAGE
            while count == PRUNE_PAGE:
                async with self._database.writing() as session:
                    keys = [row[0] for row in await session.fetch(page, self._project, before)]
                    await session.fetch(
                        f"DELETE FROM {table} WHERE project = $1 AND {key} = ANY($2)", self._project, keys
                    )
                count = len(keys)
                removed += count
        return removed

    async def ended_runs(self, before: str) -> list[str]:
        """`before` is a time as receipts write it."""
        query = "SELECT id FROM runs WHERE project = $1 AND ended_at < $2 ORDER BY ended_at"
        async with self._database.reading() as session:
            return [run_id for (run_id,) in await session.fetch(query, self._project, before)]

    async def prune_run(self, run_id: str) -> bool:
        """Remove a run, if it has ended. Its effects that hold across runs stay, under a name that no run can have."""
        project, turn_name = self._project, uuid4().hex
        async with transaction(self._database, project) as locked:
            session = locked.session
            query = "SELECT 1 FROM runs WHERE project = $1 AND id = $2 AND ended_at IS NOT NULL"
            if not await session.fetch(query, project, run_id):
                return False
            query = "UPDATE calls SET run_id = $3 WHERE project = $1 AND run_id = $2 AND shared_key IS NOT NULL"
            await session.fetch(query, project, run_id, f"/{turn_name}")
            await delete_state(session, project, run_id)
            await session.fetch("DELETE FROM receipts WHERE project = $1 AND run_id = $2", project, run_id)
            await session.fetch("DELETE FROM grants WHERE project = $1 AND run_id = $2", project, run_id)
            await locked.mark(turn_name, locked.head.counter)
        return True
