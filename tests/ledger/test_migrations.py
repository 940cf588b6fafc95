"""The schema: made once, alike on both databases, and never used by a release that is too old for it."""

import subprocess
import sys
from contextlib import ExitStack
from importlib.resources import files

import pytest
from waybill.contracts.errors import Refused
from waybill.ledger import Ledger, open_database

from tests.ledger.driver import TABLES, query
from tests.servers import clean_environment

OPEN_WHEN_TOLD = """
import asyncio, sys
from pathlib import Path
from waybill.ledger import open_database, postgres, sqlite

async def main():
    print("ready", flush=True)
    for line in sys.stdin:
        database = await open_database(line.strip() if "://" in line else Path(line.strip()))
        await database.close()
        print("opened", flush=True)

asyncio.run(main())
"""


def scripts(dialect):
    return sorted(file.name for file in (files("waybill.ledger") / "migrations" / dialect).iterdir())


def numbers(dialect):
    return [(int(name.partition("_")[0]),) for name in scripts(dialect)]


def test_both_dialects_have_the_same_migrations():
    assert scripts("sqlite") == scripts("postgres")
    assert numbers("sqlite") == [(number,) for number in range(1, len(scripts("sqlite")) + 1)]


async def test_both_dialects_have_the_same_tables_columns_and_indexes(tmp_path, database_url):
    lite = Ledger(await open_database(tmp_path / "ledger.db"), "default")
    server = Ledger(await open_database(database_url), "default")
    try:
        columns = await query(
            lite,
            'SELECT t.name, c.name, NOT (c."notnull" OR c.pk) FROM sqlite_master t, pragma_table_info(t.name) c '
            "WHERE t.type = 'table' ORDER BY t.name, c.cid",
        )
        assert {table for table, *_ in columns} == {*TABLES, "migrations"}
        assert columns == await query(
            server,
            "SELECT table_name, column_name, is_nullable = 'YES' FROM information_schema.columns "
            "WHERE table_schema = 'public' ORDER BY table_name, ordinal_position",
        )
        assert await query(
            lite, "SELECT name, tbl_name FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL ORDER BY name"
        ) == await query(
            server,
            "SELECT indexname, tablename FROM pg_indexes "
            "WHERE schemaname = 'public' AND indexname NOT LIKE '%pkey' ORDER BY indexname",
        )
    finally:
        await lite.database.close()
        await server.database.close()


async def test_processes_that_start_together_migrate_once(location, connect, tmp_path):
    # A new file is cheap, and the race for one is narrow.
    rehearsals = [] if isinstance(location, str) else [tmp_path / f"{number}.db" for number in range(30)]
    command = [sys.executable, "-c", OPEN_WHEN_TOLD]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with ExitStack() as stack:
        processes = [stack.enter_context(subprocess.Popen(command, env=clean_environment(), **pipes)) for _ in range(4)]
        assert [process.stdout.readline() for process in processes] == ["ready\n"] * 4
        for each in [*rehearsals, location]:
            for process in processes:
                print(each, file=process.stdin)
            assert [process.stdout.readline() for process in processes] == ["opened\n"] * 4

    ledger = await connect()
    assert await query(ledger, "SELECT number FROM migrations ORDER BY number") == numbers(ledger.database.dialect)


async def test_opening_again_keeps_what_is_stored(driver, connect):
    await driver.run("r")
    assert (await (await connect()).history.run("r")).state == "COMPLETED"


async def test_a_newer_schema_is_refused(ledger, connect):
    await query(ledger, "INSERT INTO migrations VALUES (999)")
    with pytest.raises(Refused, match=r"schema 999.*upgrade Waybill"):
        await connect()
