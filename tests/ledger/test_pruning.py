"""Pruning removes only what it is asked to, and a late duplicate is harmless afterwards."""

import pytest
from waybill.contracts.errors import NotFound
from waybill.ledger import upkeep

from tests.ledger.driver import DERIVED_TABLES, VARIED, VARIED_OUTPUT, Driver, dump, query, submit

STATE = (*DERIVED_TABLES, "receipts")
FAR_FUTURE = "9999"


async def test_only_old_messages_of_the_project_are_pruned(driver, ledger, connect, monkeypatch):
    monkeypatch.setattr(upkeep, "PRUNE_PAGE", 2)
    await Driver(await connect("other")).run("r")
    kept = await dump(ledger, ["inbox", "outbox"])
    await driver.run("old", VARIED)
    old, cutoff = await dump(ledger, kept), driver.now + 0.5
    await driver.run("new")
    for table, rows in (await dump(ledger, kept)).items():
        kept[table] = [row for row in rows if row in kept[table] or row not in old[table]]
    total = sum(map(len, (await dump(ledger, kept)).values()))

    assert await ledger.upkeep.prune_messages(cutoff) == total - sum(map(len, kept.values())) > 10
    assert await dump(ledger, kept) == kept


async def test_confirmed_parcels_leave_the_outbox(driver, ledger):
    first, second = (await driver.commit(submit("a"), submit("b"))).parcels
    assert await ledger.upkeep.unsent("", driver.now + 1) == [first, second]
    await ledger.upkeep.forget_sent([first.id])
    assert await ledger.upkeep.unsent("", driver.now + 1) == [second]


async def test_duplicates_are_harmless_at_every_moment_though_the_inbox_is_pruned(driver, ledger):
    await driver.commit(submit("r", VARIED))
    while await driver.advance():
        await ledger.upkeep.prune_messages(driver.now + 1)
        before = await dump(ledger, STATE)
        await driver.commit(*reversed(driver.committed))
        assert await dump(ledger, STATE) == before

    assert await driver.finish("r") == VARIED_OUTPUT
    assert set(driver.starts.values()) == {1}
    assert driver.effects == ["k1", "k2", "k3"]


async def test_only_an_ended_run_is_pruned_and_its_duplicates_do_not_touch_a_new_run_of_its_id(driver, ledger):
    await driver.run("r", VARIED)
    late = list(driver.committed)
    await driver.commit(submit("r0"))
    assert await ledger.upkeep.ended_runs("2000") == []
    assert await ledger.upkeep.ended_runs(FAR_FUTURE) == ["r"]
    assert not await ledger.upkeep.prune_run("r0")
    assert await ledger.upkeep.prune_run("r")

    with pytest.raises(NotFound):
        await ledger.history.run("r")
    for table in ("receipts", "steps", "calls"):
        assert not await query(ledger, f"SELECT 1 FROM {table} WHERE run_id = 'r'")
    await ledger.upkeep.prune_messages(driver.now + 1)
    assert not (await driver.commit(*late)).changes.receipts
    await driver.commit(submit("r", VARIED))
    assert not (await driver.commit(*late)).changes.receipts
    assert await driver.finish("r") == VARIED_OUTPUT
    assert await driver.finish("r0") == "ab"


async def test_an_effect_that_holds_across_runs_outlives_its_pruned_run(driver, ledger):
    plan = {"steps": [{"id": "mail", "agent": "send", "input": {"key": "k", "shared": True}}]}
    for _ in range(2):
        assert await driver.run("r", plan) == "sent k"
        assert (await ledger.audit.compare("r")).differences == []
        assert await ledger.upkeep.prune_run("r")
    assert driver.effects == ["k"]
