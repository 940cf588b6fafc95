"""A commit is all or nothing, and sees all that came before it."""

import asyncio
import json
from itertools import count

import pytest
from waybill.contracts.errors import Conflict, Unavailable
from waybill.contracts.wire import seal
from waybill.core.commands import Cancel
from waybill.ledger import presuming
from waybill.ledger.transaction import Transaction
from waybill.orchestrator.writer import CALM_TURNS

from tests.ledger.driver import VARIED, VARIED_OUTPUT, Driver, dump, new_writer, query, submit


async def test_a_run_completes_and_replays_to_its_stored_state(driver, ledger):
    assert await driver.run("r", VARIED) == VARIED_OUTPUT
    assert set(driver.starts.values()) == {1}
    assert driver.effects == ["k1", "k2", "k3"]
    receipts, differences = await ledger.audit.compare("r")
    assert (receipts, differences) == ((await ledger.history.run("r")).seq, [])


REFUSE_WRITES = {
    "sqlite": "CREATE TRIGGER refuse BEFORE {event} ON {table} BEGIN SELECT RAISE(ABORT, 'refused'); END",
    "postgres": "CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql "
    "AS 'BEGIN RAISE EXCEPTION ''refused''; END'; "
    "CREATE TRIGGER refuse BEFORE {event} ON {table} FOR EACH ROW EXECUTE FUNCTION refuse()",
}
ALLOW_WRITES = {"sqlite": "DROP TRIGGER refuse", "postgres": "DROP TRIGGER refuse ON {table}"}


async def test_a_commit_that_fails_at_any_table_leaves_nothing(driver, ledger):
    async def alter(scripts, **names):
        async with ledger.database.writing() as session:
            await session.run_script(scripts[ledger.database.dialect].format(**names))

    await driver.commit(submit("r"))
    accept, before = driver.reports[0], await dump(ledger)
    writes = [("INSERT", table) for table in ("receipts", "plans", "runs", "steps", "inbox", "outbox")]
    for event, table in [*writes, ("UPDATE", "projects")]:
        await alter(REFUSE_WRITES, event=event, table=table)
        with pytest.raises(Exception, match="refused"):
            await driver.commit(accept, submit("other", VARIED))
        assert await dump(ledger) == before, table
        await alter(ALLOW_WRITES, table=table)

    assert await driver.finish("r") == "ab"  # so the writer remembers none of the failed commits either
    assert (await ledger.audit.compare("r")).differences == []


async def test_a_commit_cancelled_at_any_moment_is_whole_or_absent(driver, ledger, monkeypatch):
    write = Transaction.write

    async def write_and_yield(*arguments):
        await write(*arguments)
        await asyncio.sleep(0)  # SQLite would never give a cancellation the chance

    monkeypatch.setattr(Transaction, "write", write_and_yield)
    await driver.run("warm")
    writer = new_writer(ledger)
    for turns in count():
        commit = asyncio.create_task(writer.commit([submit(f"r{turns}")], driver.now))
        for _ in range(2**turns // 2):
            await asyncio.sleep(0)
        if not commit.cancel():
            break
        await asyncio.wait([commit])
    assert turns > 1
    await writer.commit([], driver.now)  # waits for a COMMIT that was already on its way

    stored = await query(ledger, "SELECT id FROM runs ORDER BY id")
    assert stored == await query(ledger, "SELECT DISTINCT run_id FROM receipts ORDER BY run_id")
    assert len(stored) < turns + 2
    for (run_id,) in stored:
        assert (await ledger.audit.compare(run_id)).differences == []


async def test_a_repeated_report_changes_nothing_and_is_answered(driver, ledger):
    await driver.run("r", VARIED)
    before = await dump(ledger)
    for report in driver.committed:
        assert (await driver.commit(report)).parcels
    assert await dump(ledger) == before


async def test_the_same_id_with_another_payload_is_a_dead_letter(driver, ledger):
    await driver.commit(submit("r"))
    await driver.advance()
    done = driver.reports.pop()
    body = done.report.body.model_copy(update={"output": {"data": "other"}})
    other = done.report.model_copy(update={"body": body})
    await driver.commit(done, done._replace(report=other, payload=seal(other)))

    assert await driver.finish("r") == "ab"
    (letter,) = await ledger.dead_letters.list()
    assert "came before with another payload" in letter.reason
    assert (letter.owner, letter.message) == ("echo", seal(other))


async def test_two_writers_in_turn_never_use_a_stale_cache(connect):
    driver = Driver(await connect(), await connect())
    assert await driver.run("r", VARIED) == VARIED_OUTPUT
    assert set(driver.starts.values()) == {1}
    assert (await driver.ledger.audit.compare("r")).differences == []


async def test_a_writer_sees_a_cancel_that_another_committed(driver, connect):
    await driver.commit(submit("r"))
    await new_writer(await connect()).commit([Cancel("r")], driver.now)
    while await driver.advance():
        pass
    assert not driver.starts
    assert (await driver.ledger.history.run("r")).state == "CANCELLED"


async def calm(driver):
    for _ in range(CALM_TURNS + 1):
        await driver.commit()


async def test_a_calm_writer_commits_a_report_with_no_transaction_of_several_statements(driver, ledger, monkeypatch):
    await driver.commit(submit("r"))
    await calm(driver)
    monkeypatch.setattr(Transaction, "seen", None)
    monkeypatch.setattr(presuming, "transaction", None)
    assert await driver.finish("r") == "ab"
    assert (await ledger.audit.compare("r")).differences == []


@pytest.mark.parametrize("has_to_read", [False, True])
async def test_a_calm_writer_sees_another_writers_commit(driver, ledger, connect, has_to_read):
    await driver.commit(submit("r"))
    await calm(driver)
    await new_writer(await connect()).commit([Cancel("r")], driver.now)
    await driver.commit(driver.reports.pop(), *[submit("other")] * has_to_read)
    assert not driver.starts
    assert (await ledger.history.run("r")).state == "CANCELLED"
    assert (await ledger.audit.compare("r")).differences == []


async def test_a_calm_writer_knows_a_message_id_that_came_before(driver, ledger):
    await driver.commit(submit("r"))
    await driver.advance()
    done = driver.reports.pop()
    await driver.commit(done)
    await calm(driver)
    other = done.report.model_copy(update={"traceparent": "other"})
    (refusal,) = (await driver.commit(done._replace(report=other, payload=seal(other)))).refusals.values()
    assert "came before with another payload" in str(refusal)


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
async def test_a_calm_writer_waits_for_the_lock_and_then_sees_what_its_holder_wrote(driver, ledger, connect):
    await driver.commit(submit("r"))
    await calm(driver)
    other = await connect()
    async with other.transaction() as locked:
        committing = asyncio.create_task(driver.advance())
        while not await query(other, "SELECT 1 FROM pg_locks WHERE NOT granted"):
            await asyncio.sleep(0.01)
        await locked.mark("another", 1000)
    await committing
    assert (await ledger.history.step("r", "first"))[1].epoch > 1000


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
@pytest.mark.parametrize("first_is", ["written", "overtaken", "cut off"])
async def test_a_commit_that_is_decided_while_the_one_before_waits_stands_or_falls_with_it(
    driver, ledger, connect, first_is
):
    await driver.commit(submit("r"))
    await calm(driver)
    other, accept = await connect(), driver.reports.pop()
    async with other.transaction() as locked:
        first = asyncio.create_task(driver.commit(accept))
        while not (waiting := await query(other, "SELECT pid FROM pg_locks WHERE NOT granted")):
            await asyncio.sleep(0.01)
        second = asyncio.create_task(driver.commit(Cancel("r")))
        await asyncio.sleep(0)  # it needs no row, so it is decided: it revokes the attempt that the first opens
        if first_is == "overtaken":
            await locked.mark("another", 1000)
        elif first_is == "cut off":
            await query(other, "SELECT pg_terminate_backend($1, 30000)", waiting[0][0])
    await asyncio.wait([first, second])

    assert isinstance(first.exception(), Unavailable if first_is == "cut off" else type(None))
    kinds = [json.loads(each.body)["kind"] for each in await ledger.history.receipt_page("r", 0)]
    assert ("accepted" in kinds, "revoked" in kinds) == (first_is != "cut off",) * 2
    assert (await ledger.history.run("r")).state == "CANCELLED"
    assert (await ledger.audit.compare("r")).differences == []


async def test_writers_at_once_give_one_run_and_distinct_dispatch_numbers(connect, ledger):
    async def submit_all(writer, name):
        plan = {"steps": [{"id": "only", "agent": "echo", "input": name, "repeatable": False}]}
        for number in range(10):
            await writer.commit([submit(f"{name}{number}", plan)], 0)
        return (await writer.commit([submit("contested", plan)], 0)).refusals

    writers = {name: new_writer(await connect()) for name in "abc"}
    refusals = await asyncio.gather(*(submit_all(writer, name) for name, writer in writers.items()))

    assert [type(each[0]) for each in refusals if each] == [Conflict, Conflict]
    numbers = await query(ledger, "SELECT dispatch FROM steps WHERE lane = 'mailed'")
    assert len(numbers) == len(set(numbers)) == 31


async def test_projects_share_no_runs_or_effects(connect):
    plan = {"steps": [{"id": "mail", "agent": "send", "input": {"key": "k", "shared": True}}]}
    for project in ("one", "two"):
        driver = Driver(await connect(project))
        assert await driver.run("r", plan) == "sent k"
        assert driver.effects == ["k"]
        assert [run.id for run in await driver.ledger.history.runs()] == ["r"]


@pytest.mark.parametrize("location", ["postgres"], indirect=True)
async def test_a_connection_lost_before_the_commit_is_unavailable_and_harmless(driver, connect, monkeypatch):
    other, write = await connect(), Transaction.write

    async def write_and_lose_the_connection(locked, *arguments):
        await write(locked, *arguments)
        ((backend,),) = await locked.session.fetch("SELECT pg_backend_pid()")
        await query(other, "SELECT pg_terminate_backend($1, 30000)", backend)

    await driver.commit(submit("r"))
    before = await dump(other)
    with monkeypatch.context() as patch:
        patch.setattr(Transaction, "write", write_and_lose_the_connection)
        with pytest.raises(Unavailable):
            await driver.advance()
    assert await dump(other) == before
    assert await driver.finish("r") == "ab"
