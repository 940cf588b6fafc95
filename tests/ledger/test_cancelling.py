"""A stop or a client that leaves cancels a transaction at any point."""

import asyncio

import pytest
from waybill.contracts.errors import Unavailable
from waybill.ledger.postgres import PostgresDatabase


async def test_a_cancelled_transaction_is_rolled_back_and_logs_no_error(database_url):
    database, begun, errors = PostgresDatabase(database_url), asyncio.Event(), []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context["message"]))

    async def write():
        async with database.writing() as session:
            await session.run_script("CREATE TABLE undone ()")
            begun.set()
            await session.fetch("SELECT pg_sleep(600)")

    writing = asyncio.create_task(write())
    await begun.wait()
    writing.cancel()
    await asyncio.wait([writing])
    async with database.reading() as session:
        assert (await session.fetch("SELECT to_regclass('undone')"))[0][0] is None
    await database.close()
    assert writing.cancelled() and errors == []


async def test_a_servers_lock_timeout_is_an_outage_and_logs_no_error(database_url):
    database, errors = PostgresDatabase(database_url), []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context["message"]))
    async with database.writing() as holder:
        await holder.fetch(database.schema_lock)
        with pytest.raises(Unavailable, match="lock timeout"):
            async with database.writing() as session:
                await session.run_script("SET LOCAL lock_timeout = '10ms'")
                await session.fetch(database.schema_lock)
    await database.close()
    assert errors == []
