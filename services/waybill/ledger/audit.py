"""Replays a run's receipts: to compare the result with the stored state, or to put it in its place."""

import asyncio
from typing import NamedTuple
from uuid import uuid4

from pydantic_core import from_json

from waybill.contracts.errors import NotFound
from waybill.core.replay import BrokenChain, Replay
from waybill.ledger import rows
from waybill.ledger.database import Database, Session
from waybill.ledger.history import RECEIPT_PAGE, History
from waybill.ledger.receipts import read_receipts
from waybill.ledger.transaction import transaction


class Comparison(NamedTuple):
    receipts: int
    differences: list[str]  # empty if the stored state is what the receipts add up to


class Audit:
    """Each call raises BrokenChain if receipts were altered or are missing."""

    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def compare(self, run_id: str) -> Comparison:
        replay = await self._replay(run_id)
        async with self._database.reading() as session:
            await self._catch_up(session, replay)
            stored = await self._stored(session, run_id)
        rebuilt = rows.state_rows(replay.result(), {})
        expected = {"run": rebuilt[rows.RUNS][0][-1]}
        expected |= {f"step {row[0]}": row[-1] for row in rebuilt[rows.STEPS]}
        expected |= {f"call {row[1]}": row[-1] for row in rebuilt[rows.CALLS]}
        names = sorted(expected.keys() | stored.keys())
        found = (_difference(name, stored.get(name), expected.get(name)) for name in names)
        return Comparison(replay.seq, [difference for difference in found if difference])

    async def rebuild(self, run_id: str) -> None:
        replay = await self._replay(run_id)
        async with transaction(self._database, self._project) as locked:
            session = locked.session
            await self._catch_up(session, replay)
            await delete_state(session, self._project, run_id)
            await session.write(self._project, rows.state_rows(replay.result(), replay.plans))
            await locked.mark(uuid4().hex, locked.head.counter)

    async def _replay(self, run_id: str) -> Replay:
        replay = Replay(run_id)
        async for page in History(self._database, self._project).receipts(run_id):
            for receipt in page:
                replay.add(receipt)
            await asyncio.sleep(0)  # on SQLite a read never yields
        return replay

    async def _catch_up(self, session: Session, replay: Replay) -> None:
        while page := await read_receipts(session, self._project, replay.run_id, replay.seq, RECEIPT_PAGE):
            for receipt in page:
                replay.add(receipt)
        found = await session.fetch(
            "SELECT body FROM runs WHERE project = $1 AND id = $2", self._project, replay.run_id
        )
        if found and (seq := from_json(found[0][0])["seq"]) > replay.seq:
            raise BrokenChain(f"receipts {replay.seq + 1} to {seq} of run {replay.run_id} are missing")
        if not replay.seq:
            raise NotFound(f"there are no receipts for run {replay.run_id!r}")

    async def _stored(self, session: Session, run_id: str) -> dict[str, str]:
        found = await session.fetch(
            "SELECT 'run', body FROM runs WHERE project = $1 AND id = $2 "
            "UNION ALL SELECT 'call ' || key, body FROM calls WHERE project = $1 AND run_id = $2 "
            "UNION ALL SELECT 'step ' || task_id, body FROM steps "
            "WHERE project = $1 AND task_id >= $3 AND task_id < $4",
            self._project,
            run_id,
            *rows.steps_of(run_id),
        )
        return {row[0]: row[1] for row in found}


async def delete_state(session: Session, project: str, run_id: str) -> None:
    """All that is derived from one run's receipts, but for its plan, which other runs may share."""
    query = "DELETE FROM steps WHERE project = $1 AND task_id >= $2 AND task_id < $3"
    await session.fetch(query, project, *rows.steps_of(run_id))
    await session.fetch("DELETE FROM calls WHERE project = $1 AND run_id = $2", project, run_id)
    await session.fetch("DELETE FROM runs WHERE project = $1 AND id = $2", project, run_id)


def _difference(name: str, stored: str | None, expected: str | None) -> str | None:
    if stored is None or expected is None:
        return f"{name} is {'not stored' if stored is None else 'stored, but in no receipt'}"
    if stored == expected:
        return None
    has, wants = from_json(stored), from_json(expected)
    fields = sorted(field for field in has.keys() | wants.keys() if has.get(field) != wants.get(field))
    return f"{name} differs from its receipts in {', '.join(fields)}" if fields else None
