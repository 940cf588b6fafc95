"""Receipts are the truth: they rebuild all other state, and cannot be changed unnoticed."""

import pytest
from waybill.contracts.errors import NotFound
from waybill.core.lifecycle import chain
from waybill.core.replay import BrokenChain
from waybill.ledger.receipts import RECEIPTS, as_rows

from tests.ledger.driver import DERIVED_TABLES, VARIED, VARIED_OUTPUT, dump, query, submit


async def test_receipts_alone_rebuild_the_state_after_every_commit_and_the_run_finishes(driver, ledger):
    await driver.commit(submit("r", VARIED))
    while await driver.advance():
        before = await dump(ledger, DERIVED_TABLES)
        for table in DERIVED_TABLES:
            await query(ledger, f"DELETE FROM {table}")
        await ledger.audit.rebuild("r")
        assert await dump(ledger, DERIVED_TABLES) == before

    assert all(before.values())
    assert await driver.finish("r") == VARIED_OUTPUT
    assert set(driver.starts.values()) == {1}
    assert driver.effects == ["k1", "k2", "k3"]


async def test_stored_state_that_differs_is_named_and_a_rebuild_mends_only_that_run(driver, ledger):
    await driver.run("r", VARIED)
    await driver.run("r-2", VARIED)  # its task ids sort just before those of r, and the next one's just after
    await driver.run("r0", VARIED)
    before = await dump(ledger, DERIVED_TABLES)
    await query(ledger, "UPDATE steps SET body = replace(body, 'sent k2', 'sent k9') WHERE task_id = 'r/again'")
    await query(ledger, "DELETE FROM calls WHERE run_id = 'r' AND key = 'effect:k1'")
    await query(ledger, "UPDATE steps SET task_id = 'r/stranger' WHERE task_id = 'r/broken'")

    assert (await ledger.audit.compare("r")).differences == [
        "call effect:k1 is not stored",
        "step r/again differs from its receipts in output",
        "step r/broken is not stored",
        "step r/stranger is stored, but in no receipt",
    ]
    await ledger.audit.rebuild("r")
    assert await dump(ledger, DERIVED_TABLES) == before


async def rewrite(ledger, run_id, change):
    """Stores the run's receipts again, one a row, as `change` gives them back."""
    stored = [receipt async for page in ledger.history.receipts(run_id) for receipt in page]
    await query(ledger, "DELETE FROM receipts WHERE run_id = $1", run_id)
    async with ledger.database.writing() as session:
        await session.write(ledger.project, {RECEIPTS: as_rows([it] for it in filter(None, map(change, stored)))})


async def test_altered_or_missing_receipts_are_detected_and_rebuild_nothing(driver, ledger):
    def at(seq, change):
        return lambda it: change(it) if it.seq == seq else it

    damages = {
        at(3, lambda it: it._replace(body=it.body.replace(b"orchestrator", b"user"))): "receipt 3 .* its hash",
        at(4, lambda it: it._replace(hash="f00")): "receipt 4 .* its hash",
        at(4, lambda it: it._replace(hash="")): "receipt 4 .* is missing",
        at(1, lambda it: None): "receipt 1 .* is missing",
        at(5, lambda it: None): "receipt 5 .* is missing",
        lambda it: it.seq <= 6 and it: r"receipts 7 to \d+ .* are missing",
        lambda it: None: r"receipts 1 to \d+ .* are missing",
    }
    for number, (damage, message) in enumerate(damages.items()):
        run_id = f"r{number}"
        await driver.run(run_id)
        await rewrite(ledger, run_id, damage)
        before = await dump(ledger)
        for audit in (ledger.audit.compare, ledger.audit.rebuild):
            with pytest.raises(BrokenChain, match=message):
                await audit(run_id)
        assert await dump(ledger) == before


async def test_a_chain_that_was_hashed_anew_differs_from_the_stored_state(driver, ledger):
    await driver.run("r")
    digest = ""

    def forge(receipt):
        nonlocal digest
        digest = chain(digest, body := receipt.body.replace(b'"ab"', b'"xy"'))
        return receipt._replace(body=body, hash=digest)

    await rewrite(ledger, "r", forge)
    assert "run differs from its receipts in hash" in (await ledger.audit.compare("r")).differences


async def test_an_unknown_run_is_not_found_and_logs_no_error(ledger, caplog):
    for read in (ledger.audit.compare, ledger.audit.rebuild, ledger.history.run):
        with pytest.raises(NotFound, match="'nowhere'"):
            await read("nowhere")
    assert not caplog.records
