"""`restore`, and noticing that it is needed. It works on the database itself, since no orchestrator may run before."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.errors import Refused, Unavailable
from waybill.core import schedules
from waybill.core.commands import Restore
from waybill.ledger import Ledger, list_projects, origin
from waybill.ledger.database import Database
from waybill.ledger.schedules import read_schedule, write_schedule
from waybill.ledger.tokens import revoke_all
from waybill.logs import log
from waybill.orchestrator.writer import Writer

RUNS_PER_COMMIT = 50
LOOK_EVERY_SECONDS = 1.0
_MISSED = "the ledger was restored from a backup, and they may have run since that was made"


class Restored(Message):
    runs: dict[str, list[str]] = Field(description="Those that were open, by project")
    revoked_tokens: list[str] = Field(description="Each as PROJECT/NAME")


class NeedsRestore(Refused):
    pass


async def restore(database: Database, *, complete: bool, keep_tokens: bool = False) -> Restored:
    """For every project. Safe to repeat. A `complete` copy holds all that ever happened."""
    await origin.begin_restore(database)
    reopened: dict[str, list[str]] = {}
    for project, run_id in await origin.open_runs(database):
        reopened.setdefault(project, []).append(run_id)
    for project in await list_projects(database):
        await origin.jump(database, project, time.time())
        ledger, run_ids = Ledger(database, project), reopened.get(project, [])
        writer = Writer(ledger, name=secrets.token_hex(8), lease_seconds=1, driver=None, team=None)
        for first in range(0, len(run_ids), RUNS_PER_COMMIT):
            commands = [Restore(run_id, complete) for run_id in run_ids[first : first + RUNS_PER_COMMIT]]
            for refusal in (await writer.commit(commands, time.time())).refusals.values():
                raise refusal
        if not complete:
            await _skip_overdue_ticks(ledger)
    # Any of them may have been revoked after the backup.
    revoked = [] if complete or keep_tokens else await revoke_all(database, time.time())
    await origin.end_restore(database)
    return Restored(runs=reopened, revoked_tokens=revoked)


async def _skip_overdue_ticks(ledger: Ledger) -> None:
    async with ledger.transaction() as locked:
        session, now = locked.session, time.time()
        query = "SELECT name FROM schedules WHERE project = $1 AND due_at <= $2"
        for (name,) in await session.fetch(query, ledger.project, now):
            if schedule := await read_schedule(session, ledger.project, name):
                await write_schedule(session, ledger.project, schedules.skip_overdue(schedule, now, _MISSED))


async def check_continuity(database: Database, home: Path) -> None:
    """Raises NeedsRestore. It also notes, in the home, how far the ledger has come."""
    notes = home / "reached"
    noted = _read_notes(notes)  # first: whatever they say by now, the ledger has reached too
    found = await origin.read_origin(database)
    if found.is_elsewhere or found.reached < noted.get(found.id, 0):
        how = "is a copy, or its restore was cut short" if found.is_elsewhere else "has gone back in time"
        raise NeedsRestore(
            f"the ledger {how}, so its runs may have done things that it does not record. Run `waybill restore` "
            "first; or `waybill restore --complete`, if it was only moved and nothing has run since"
        )
    if found.reached > noted.get(found.id, 0):
        with suppress(OSError):  # a full disk must not stop the work
            notes.mkdir(exist_ok=True)
            (notes / f"{found.id}.{found.reached}").touch()
            for old in notes.glob(f"{found.id}.*"):
                if int(old.suffix[1:]) < found.reached:
                    old.unlink(missing_ok=True)


def _read_notes(notes: Path) -> dict[str, int]:
    """Each is an empty file's name, so that none is ever seen half written."""
    named = (path.name.rpartition(".") for path in notes.glob("*.*"))
    return dict(sorted((name, int(number)) for name, _, number in named if number.isdecimal()))


async def watch_continuity(database: Database, home: Path) -> None:
    """Until cancelled. Raises NeedsRestore if the ledger is replaced under a running process."""
    while True:
        await asyncio.sleep(LOOK_EVERY_SECONDS)
        with suppress(Unavailable):
            await check_continuity(database, home)


@asynccontextmanager
async def continuous(database: Database, home: Path) -> AsyncIterator[None]:
    """Around an embedded process's work."""
    try:
        await check_continuity(database, home)
    except NeedsRestore:
        if await origin.open_runs(database):
            raise
        restored = await restore(database, complete=False)  # which has nothing to ask of anybody
        if restored.revoked_tokens:
            log().warning("the ledger is a copy, so its tokens are revoked", tokens=restored.revoked_tokens)
    noting = asyncio.create_task(watch_continuity(database, home))
    try:
        yield
    finally:
        noting.cancel()
        await asyncio.gather(noting, check_continuity(database, home), return_exceptions=True)
