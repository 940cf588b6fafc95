"""A commit that presumes that nobody else has written, and that its reports are new.

It takes the project's lock only if it has to read. Otherwise it is one statement, which checks what was presumed.
"""

from asyncio import Lock
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from waybill.contracts.errors import WaybillError
from waybill.ledger.database import Database, Row, Session, Table
from waybill.ledger.transaction import Head, Transaction, transaction

# Whoever adds to the inbox also moves the head, so a wait for the lock cannot hide a message from this.
_STILL_TRUE = (
    "SELECT 1 FROM projects WHERE name = $1 AND last_turn = $2 AND team_version = $3 "
    "AND NOT EXISTS (SELECT 1 FROM inbox WHERE project = $1 AND message_id = ANY($4)) "
)


class Mistaken(WaybillError):
    """What was presumed is not so. Nothing was written."""


@asynccontextmanager
async def turn(database: Database, project: str, order: Lock, presumed: Head | None) -> AsyncIterator[Transaction]:
    """`order` is held while the database is in use. With no head to presume, the project is locked at once."""
    if presumed is None:
        async with order, transaction(database, project) as locked:
            yield locked
    else:
        async with AsyncExitStack() as exits:
            yield _Presuming(_LateLock(database, project, presumed, order, exits), project, presumed)


class _LateLock:
    """A session that begins at its first use."""

    def __init__(self, database: Database, project: str, head: Head, order: Lock, exits: AsyncExitStack) -> None:
        self.new_messages: list[str] = []
        self.begun: Session | None = None
        self._database = database
        self._order = order
        self._exits = exits
        self._condition = _STILL_TRUE + database.row_lock
        self._arguments = (head.last_turn, head.team_version, self.new_messages)
        self._project = project

    async def _session(self) -> Session:
        if self.begun is None:
            await self._exits.enter_async_context(self._order)
            session = await self._exits.enter_async_context(self._database.writing())
            if not await session.fetch(self._condition, self._project, *self._arguments):
                raise Mistaken
            self.begun = session
        return self.begun

    async def fetch(self, query: str, *arguments: Any) -> Sequence[Row]:
        return await (await self._session()).fetch(query, *arguments)

    async def write(self, project: str, rows: dict[Table, list[Row]]) -> None:
        await (await self._session()).write(project, rows)

    async def run_script(self, script: str) -> None:
        await (await self._session()).run_script(script)

    async def write_last(self, rows: dict[Table, list[Row]]) -> None:
        if self.begun:
            await self.begun.write(self._project, rows)
            return
        async with self._order:
            if not await self._database.write_if(self._project, rows, self._condition, *self._arguments):
                raise Mistaken


class _Presuming(Transaction):
    session: _LateLock

    async def seen(self, message_ids: list[str]) -> dict[str, str]:
        if self.session.begun:
            return await super().seen(message_ids)
        self.session.new_messages += message_ids
        return {}

    async def write(self) -> None:
        await self.session.write_last(self._staged)
