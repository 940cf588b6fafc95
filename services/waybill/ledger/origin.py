"""How a ledger can tell that it is a copy, or has gone back in time; and the jump that makes it safe again."""

import secrets
from typing import NamedTuple

from waybill.ledger.database import Database
from waybill.ledger.transaction import transaction

_RESTORING = "restoring"  # no place has this name, so a restore that is cut short must be run again
# A project issues fewer numbers than this clock does, on average. Ranks keep 44 bits for them, which last until 2053.
_CLOCK_START = 1_767_225_600  # 2026
_NUMBERS_PER_SECOND = 20_000
_MARGIN = 1_000_000


class Origin(NamedTuple):
    id: str  # new after each restore
    is_elsewhere: bool  # than where it was made or last restored
    reached: int  # never falls


async def read_origin(database: Database) -> Origin:
    query = "SELECT id, place, (SELECT coalesce(sum(counter), 0) FROM projects) FROM origin"
    async with database.reading() as session:
        here = await database.place(session)
        ((name, place, reached),) = await session.fetch(query)
    return Origin(name, place != here, int(reached))


async def begin_restore(database: Database) -> None:
    async with database.writing() as session:
        await session.fetch("UPDATE origin SET place = $1", _RESTORING)


async def jump(database: Database, project: str, now: float) -> None:
    """By the clock, since nothing else knows what was issued after the backup, or after an earlier restore of it."""
    async with transaction(database, project) as locked:
        by_clock = int((now - _CLOCK_START) * _NUMBERS_PER_SECOND)
        # Or a reader of events, who resumes from a position that was lost, would miss the next ones.
        locked.head = locked.head._replace(position=max(locked.head.position, by_clock) + _MARGIN)
        await locked.mark(secrets.token_hex(16), max(locked.head.counter, by_clock) + _MARGIN)


async def end_restore(database: Database) -> None:
    async with database.writing() as session:
        await session.fetch(
            "UPDATE origin SET id = $1, place = $2", secrets.token_hex(16), await database.place(session)
        )


async def open_runs(database: Database) -> list[tuple[str, str]]:
    """Project and id."""
    async with database.reading() as session:
        found = await session.fetch("SELECT project, id FROM runs WHERE ended_at IS NULL")
    return sorted((project, run_id) for project, run_id in found)
