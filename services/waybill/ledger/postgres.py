"""The ledger on PostgreSQL. A commit writes all its tables in one statement."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import cache
from typing import Any

import asyncpg
from asyncpg import exceptions

from waybill.contracts.errors import Refused, Unavailable, WaybillError
from waybill.ledger.database import Row, Session, Table

_SETTINGS = {
    "application_name": "waybill",
    "synchronous_commit": "on",
    "default_transaction_isolation": "read committed",
    # A frozen orchestrator loses the project's lock.
    "idle_in_transaction_session_timeout": "8s",
    # Every query has an index. A plan made while the tables were small must not outlive that.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "plan_cache_mode": "force_generic_plan",
    "jit": "off",
}
_AWAY = (
    OSError,
    exceptions.InterfaceError,
    exceptions.InternalClientError,
    exceptions.PostgresConnectionError,
    exceptions.OperatorInterventionError,
    exceptions.ObjectNotInPrerequisiteStateError,  # a `lock_timeout`, or a database that is closed to connections
    exceptions.InsufficientResourcesError,
    exceptions.InvalidTransactionStateError,
    exceptions.TransactionRollbackError,
    exceptions.PostgresSystemError,
)
_MISCONFIGURED = (
    exceptions.ClientConfigurationError,
    exceptions.InvalidAuthorizationSpecificationError,
    exceptions.InvalidCatalogNameError,
    exceptions.InsufficientPrivilegeError,
)


@cache
def _translate(query: str) -> str:
    """Until it has statistics, PostgreSQL takes a project for one row, and would test all of its rows against ANY."""
    if not (each := re.search(r"EACH\((\$\d+)\)", query)):
        return query
    wanted = f"(SELECT DISTINCT unnest({each[1]}::text[])) AS wanted (one)"
    return f"SELECT found.* FROM {wanted}, LATERAL ({query.replace(each[0], 'wanted.one')} OFFSET 0) AS found"


@cache
def _insert(tables: tuple[Table, ...], condition: str, place: int) -> str:
    """It gives the rows of the condition, which has the parameters up to `place`. With none, it inserts nothing."""
    parts = [f"met AS MATERIALIZED ({condition})"]
    for table in tables:
        arrays = ", ".join(f"unnest(${place + at}::{kind}[])" for at, kind in enumerate(table.columns.values(), 1))
        place += len(table.columns)
        parts.append(
            f"into_{table.name} AS (INSERT INTO {table.name} ({table.project_column}, {', '.join(table.columns)}) "
            f"SELECT $1::text, {arrays} WHERE EXISTS (SELECT FROM met) {table.on_conflict})"
        )
    return f"WITH {', '.join(parts)} SELECT 1 FROM met"


class _Session:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    async def fetch(self, query: str, *arguments: Any) -> Sequence[Row]:
        rows: Sequence[Row] = await self._connection.fetch(_translate(query), *arguments)
        return rows

    async def write(self, project: str, rows: dict[Table, list[Row]]) -> None:
        if any(rows.values()):
            await self.write_if(project, rows, "SELECT 1")

    async def write_if(self, project: str, rows: dict[Table, list[Row]], condition: str, *arguments: Any) -> bool:
        tables = tuple(table for table in rows if rows[table])
        columns = [column for table in tables for column in zip(*rows[table], strict=True)]
        return bool(await self.fetch(_insert(tables, condition, 1 + len(arguments)), project, *arguments, *columns))

    async def run_script(self, script: str) -> None:
        await self._connection.execute(script)


class PostgresDatabase:
    dialect = "postgres"
    row_lock = "FOR UPDATE"
    schema_lock = "SELECT pg_advisory_xact_lock(hashtext('waybill schema'))"

    def __init__(self, url: str) -> None:
        self._url = url
        self._pool: asyncpg.Pool | None = None
        self._opening = asyncio.Lock()

    def reading(self) -> AbstractAsyncContextManager[Session]:
        return self._session("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def writing(self) -> AbstractAsyncContextManager[Session]:
        return self._session("BEGIN")

    async def write_if(self, project: str, rows: dict[Table, list[Row]], condition: str, *arguments: Any) -> bool:
        async with self._connection() as connection:
            return await _Session(connection).write_if(project, rows, condition, *arguments)

    @asynccontextmanager
    async def _session(self, begin: str) -> AsyncIterator[Session]:
        async with self._connection() as connection:
            try:
                await connection.execute(begin)
                yield _Session(connection)
                await connection.execute("COMMIT")
            except (WaybillError, asyncpg.PostgresError, asyncio.CancelledError):
                # Left to the pool, each would log an error. A stop must not wait long for a silent server.
                with suppress(*_AWAY):
                    async with asyncio.timeout(2):
                        await connection.execute("ROLLBACK")
                raise

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Any]:
        try:
            pool = self._pool or await self._open()
            connection = await pool.acquire(timeout=30)
            try:
                yield connection
            finally:
                await pool.release(connection, timeout=2)
        except _MISCONFIGURED as error:
            raise Refused(f"PostgreSQL refuses WAYBILL_DATABASE_URL: {error}") from error
        except exceptions.ReadOnlySQLTransactionError as error:
            await pool.expire_connections()  # each would stay read-only, or with a former primary, for good
            raise Unavailable(f"PostgreSQL is read-only: {error}") from error
        except _AWAY as error:
            raise Unavailable(f"PostgreSQL cannot be reached: {str(error) or type(error).__name__}") from error

    async def _open(self) -> asyncpg.Pool:
        async with self._opening:
            self._pool = self._pool or await asyncpg.create_pool(
                self._url,
                min_size=0,
                max_size=8,
                timeout=12,  # a resolver takes five seconds to pass over a silent name server
                command_timeout=60,
                server_settings=_SETTINGS,
                reset=_keep_session,
            )
            return self._pool

    async def place(self, session: Session) -> str:
        """A standby that takes over gives the same answer; a dump that is loaded anywhere does not."""
        query = (
            "SELECT concat_ws(' ', system_identifier, oid, 'origin'::text::regclass::oid) "
            "FROM pg_control_system(), pg_database WHERE datname = current_database()"
        )
        return str((await session.fetch(query))[0][0])

    async def close(self) -> None:
        if self._pool:
            self._pool.terminate()


async def _keep_session(connection: Any) -> None:
    """The pool rolls back an open transaction by itself; its usual reset would cost each commit a round trip."""
