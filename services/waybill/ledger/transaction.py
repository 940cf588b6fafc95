"""One commit: the inbox, receipts, state and outbox together, under the project's lock."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple

from pydantic_core import from_json

from waybill.contracts.plan import Plan
from waybill.core.backlog import BACKLOG_PAGE
from waybill.core.graph import compile_plan
from waybill.core.slice import Need, Slice
from waybill.core.state import task_id
from waybill.core.turn import Changes
from waybill.ledger import rows
from waybill.ledger.database import Database, Row, Session, Table
from waybill.ledger.feed import COMMITS, commit_row
from waybill.ledger.receipts import RECEIPTS, as_rows, by_run

# A subquery, since a join would let the planner start from the runs.
DRIVEN = "(SELECT driver FROM runs WHERE runs.project = steps.project AND runs.id = steps.run_id) = $2"


class Head(NamedTuple):
    last_turn: str = ""
    counter: int = 0
    team_version: int = 0
    position: int = 0


class Parcel(NamedTuple):
    """One message for the broker."""

    id: str
    address: str
    message: bytes


@asynccontextmanager
async def transaction(database: Database, project: str) -> AsyncIterator["Transaction"]:
    lock = f"SELECT last_turn, counter, team_version, position FROM projects WHERE name = $1 {database.row_lock}"
    async with database.writing() as session:
        while not (found := await session.fetch(lock, project)):
            await session.fetch("INSERT INTO projects (name) VALUES ($1) ON CONFLICT DO NOTHING", project)
        yield Transaction(session, project, Head(*found[0]))


class Transaction:
    def __init__(self, session: Session, project: str, head: Head) -> None:
        self.session = session
        self.project = project
        self.head = head
        self.bytes_moved = 0  # about how much it has added to a cache
        self.has_news = False  # for sweeps, even if it writes no receipt
        self._staged: dict[Table, list[Row]] = {}

    async def seen(self, message_ids: list[str]) -> dict[str, str]:
        """The payload hash of each of these that the inbox has."""
        query = "SELECT message_id, payload_hash FROM inbox WHERE project = $1 AND message_id = ANY($2)"
        found = await self.session.fetch(query, self.project, message_ids) if message_ids else []
        return {row[0]: row[1] for row in found}

    async def load(self, state: Slice, needs: Sequence[Need]) -> None:
        await self.load_steps(state, {need.key for need in needs if need.kind == "step"})
        for need in dict.fromkeys(needs):
            if need.kind == "call":
                await self._load_call(state, need)
            elif need.kind == "backlog":
                await self._load_backlog(state, need.key)
            elif need.kind == "holds":
                await self._load_holds(state)
            elif need.kind == "active":
                found = await self.session.fetch(
                    "SELECT task_id FROM steps WHERE project = $1 AND task_id >= $2 AND task_id < $3 "
                    "AND (lane IN ('mailed', 'owned') OR wake_at IS NOT NULL OR holds IS NOT NULL) ORDER BY task_id",
                    self.project,
                    *rows.steps_of(need.key),
                )
                state.active[need.key] = [task.partition("/")[2] for (task,) in found]

    async def load_steps(self, state: Slice, tasks: set[str]) -> None:
        run_ids = set()
        tasks |= {task_id(task.partition("/")[0]) for task in tasks}
        while wanted := [task for task in tasks if task not in state.steps]:
            state.steps.update(dict.fromkeys(wanted))
            self.bytes_moved += 100 * len(wanted)
            tasks = set()
            for task, body in await self._bodies("steps", "task_id", wanted):
                step = state.steps[task] = rows.read_step(body)
                run_ids.add(step.run_id)
                tasks.add(task_id(step.run_id, step.parent or ""))
        for run_id, body in await self._bodies("runs", "id", [run for run in run_ids if run not in state.runs]):
            state.runs[run_id] = rows.read_run(body)
        await self.load_plans(state, {state.runs[run_id].plan_hash for run_id in run_ids})

    async def load_plans(self, state: Slice, hashes: set[str]) -> None:
        for plan_hash, body in await self._bodies("plans", "hash", list(hashes - state.graphs.keys())):
            state.graphs[plan_hash] = compile_plan(Plan.model_validate_json(body))

    async def _bodies(self, table: str, key: str, keys: list[str]) -> Sequence[Row]:
        query = f"SELECT {key}, body FROM {table} WHERE project = $1 AND {key} = EACH($2)"
        found = await self.session.fetch(query, self.project, keys) if keys else []
        self.bytes_moved += sum(len(row[1]) for row in found)
        return found

    async def _load_call(self, state: Slice, need: Need) -> None:
        if need.run_id:
            query = "SELECT body FROM calls WHERE project = $1 AND key = $2 AND run_id = $3"
            found = await self.session.fetch(query, self.project, need.key, need.run_id)
        else:
            query = "SELECT body FROM calls WHERE project = $1 AND shared_key = $2 ORDER BY stamp DESC LIMIT 1"
            found = await self.session.fetch(query, self.project, need.key)
        self.bytes_moved += len(found[0][0]) if found else 100
        state.calls.setdefault((need.run_id, need.key), rows.read_call(found[0][0]) if found else None)

    async def _load_backlog(self, state: Slice, line: str) -> None:
        backlog, arguments = state.backlogs[line], (self.project, state.driver, line)
        where = f"FROM steps WHERE project = $1 AND {DRIVEN} AND line = $3"
        mailed: Sequence[Row] = []
        if not backlog.loaded:
            mailed = await self.session.fetch(f"SELECT rank {where} AND lane = 'mailed'", *arguments)
        query = f"SELECT rank, task_id {where} AND lane = 'queued' AND rank > $4 ORDER BY rank LIMIT {BACKLOG_PAGE}"
        page = await self.session.fetch(query, *arguments, backlog.known_to or 0)
        backlog.add_page([(rank, task) for rank, task in page], [rank for (rank,) in mailed])

    async def _load_holds(self, state: Slice) -> None:
        query = "SELECT holds FROM steps WHERE project = $1 AND holds IS NOT NULL"
        for (holds,) in await self.session.fetch(query, self.project):
            state.hold(from_json(holds), +1)
        paces = await self.session.fetch("SELECT name, ready_at FROM paces WHERE project = $1", self.project)
        state.paces = {row[0]: row[1] for row in paces}

    def stage(self, turn_name: str, counter: int, changes: Changes, others: dict[Table, list[Row]]) -> None:
        """Makes the rows for `write`, which share nothing with the cache, and moves `head` on."""
        written = rows.state_rows(changes, {plan_hash: graph.data for plan_hash, graph in changes.graphs.items()})
        self.bytes_moved += sum(len(row[-1]) for some in written.values() for row in some)
        written[rows.PACES] = list(changes.paces.items())
        position = self.head.position + len(changes.receipts)
        if receipts := by_run(changes.receipts):
            written[RECEIPTS] = as_rows(receipts.values())
            written[COMMITS] = [commit_row(position, changes, receipts)]
        if receipts or self.has_news or others.get(rows.INBOX):
            written[rows.HEADS] = self._new_head(turn_name, counter, position)
        self._staged = written | others

    async def write(self) -> None:
        await self.session.write(self.project, self._staged)

    async def mark(self, turn_name: str, counter: int) -> None:
        """Tell every other cache that it is out of date."""
        await self.session.write(self.project, {rows.HEADS: self._new_head(turn_name, counter, self.head.position)})

    def _new_head(self, turn_name: str, counter: int, position: int) -> list[Row]:
        self.head = Head(turn_name, counter, self.head.team_version, position)
        return [(turn_name, counter, position)]
