"""The ledger in one file. Calls are made on the event loop: they are shorter than a hop to a thread."""

import asyncio
import re
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from waybill.contracts.errors import Unavailable
from waybill.ledger.database import Row, Session, Table

BUSY_SECONDS = 5.0
_SETTINGS = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -16000"


@cache
def _translate(query: str) -> str:
    return (
        re.sub(r"= (?:ANY|EACH)\((\$\d+)\)", r"IN (SELECT value FROM json_each(\1))", query)
        .replace("$", "?")
        .replace("strpos(", "instr(")
    )


@cache
def _insert(table: Table) -> str:
    places = ", ".join("?" * (len(table.columns) + 1))
    columns = ", ".join([table.project_column, *table.columns])
    return f"INSERT INTO {table.name} ({columns}) VALUES ({places}) {table.on_conflict}"


class SqliteDatabase:
    dialect = "sqlite"
    row_lock = ""  # a writing session has the whole file
    schema_lock = "SELECT 1"

    def __init__(self, path: Path | str) -> None:
        self.path = path
        self._connection = sqlite3.connect(path, isolation_level=None, timeout=BUSY_SECONDS)
        self._in_use = asyncio.Lock()
        self._is_set_up = False

    def reading(self) -> AbstractAsyncContextManager[Session]:
        return self._session("BEGIN")

    def writing(self) -> AbstractAsyncContextManager[Session]:
        return self._session("BEGIN IMMEDIATE")

    @asynccontextmanager
    async def _session(self, begin: str) -> AsyncIterator[Session]:
        async with self._in_use:
            try:
                if not self._is_set_up:
                    self._set_up()
                    self._is_set_up = True
                with self._connection:
                    self._connection.execute(begin)
                    yield self
            except sqlite3.DatabaseError as error:
                is_misuse = isinstance(error, sqlite3.IntegrityError | sqlite3.ProgrammingError)
                if is_misuse or error.sqlite_errorcode == sqlite3.SQLITE_ERROR:
                    raise  # our own mistake, which waiting will not mend
                raise Unavailable(f"the ledger {self.path} cannot be used: {error}") from error

    def _set_up(self) -> None:
        try:
            self._connection.executescript(_SETTINGS)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            # When processes turn a new file to WAL together, SQLite refuses some at once, whatever their timeout.
            from tenacity import Retrying, stop_after_delay, wait_random

            retrying = Retrying(stop=stop_after_delay(BUSY_SECONDS), wait=wait_random(0, 0.02), reraise=True)
            retrying(self._connection.executescript, _SETTINGS)

    async def fetch(self, query: str, *arguments: Any) -> Sequence[Row]:
        plain = [to_json(value).decode() if isinstance(value, list) else value for value in arguments]
        return self._connection.execute(_translate(query), plain).fetchall()

    async def write(self, project: str, rows: dict[Table, list[Row]]) -> None:
        for table, some in rows.items():
            if some:
                self._connection.executemany(_insert(table), [(project, *row) for row in some])

    async def write_if(self, project: str, rows: dict[Table, list[Row]], condition: str, *arguments: Any) -> bool:
        async with self.writing():
            if is_met := bool(await self.fetch(condition, project, *arguments)):
                await self.write(project, rows)
        return is_met

    async def run_script(self, script: str) -> None:
        # `executescript` would commit first, and so give up the lock.
        for statement in script.split(";\n"):
            self._connection.execute(statement)

    async def place(self, session: Session) -> str:
        return "memory" if str(self.path) == ":memory:" else f"inode {Path(self.path).stat().st_ino}"

    async def close(self) -> None:
        self._connection.close()
