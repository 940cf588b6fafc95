"""Whatever waits at a desk is committed together, and a bad item fails alone."""

import asyncio

import pytest
from waybill.artifacts.folder import ArtifactFolder
from waybill.broker.memory import MemoryBroker
from waybill.contracts.errors import Conflict, NotFound
from waybill.contracts.topology import Speaker
from waybill.core import engine
from waybill.core.commands import Cancel
from waybill.core.events import Received
from waybill.core.watch import Watch
from waybill.orchestrator.desk import Desk
from waybill.tasks import Tasks

from tests.ledger.driver import LEASE_SECONDS, VARIED, new_writer, query, submit


@pytest.fixture
async def desk(ledger, tmp_path):
    tasks = Tasks()
    yield Desk(new_writer(ledger), Watch(LEASE_SECONDS), MemoryBroker(), ArtifactFolder(tmp_path), tasks)
    await tasks.cancel()


async def accepted_runs(ledger):
    return [run for (run,) in await query(ledger, "SELECT run_id FROM steps WHERE lane = 'owned' ORDER BY run_id")]


async def test_waiting_items_share_one_commit_and_each_caller_gets_its_own_refusals(desk, ledger):
    batches = [[submit("a")], [Cancel("nowhere"), submit("b")], [submit("a", VARIED)], [submit("c")]]
    refusals = await asyncio.gather(*map(desk.commit, batches))

    assert [[type(refusal) for refusal in some] for some in refusals] == [[], [NotFound], [Conflict], []]
    assert sorted(run.id for run in await ledger.history.runs()) == ["a", "b", "c"]
    assert len(await query(ledger, "SELECT DISTINCT created_at FROM outbox")) == 1


async def test_a_refused_report_is_a_dead_letter_and_can_come_again(driver, desk, ledger):
    await driver.commit(*map(submit, "abc"))
    first, second, third = driver.reports
    (refusal,) = await desk.commit([first, second._replace(speaker=Speaker("default", "send")), third])

    assert "forged sender" in str(refusal)
    assert [(letter.owner, letter.message) for letter in await ledger.dead_letters.list()] == [("send", second.payload)]
    assert await accepted_runs(ledger) == ["a", "c"]
    assert await desk.commit([second]) == []
    assert await accepted_runs(ledger) == ["a", "b", "c"]


async def test_a_report_that_trips_a_rule_halfway_fails_alone_and_leaves_no_trace(driver, desk, ledger, monkeypatch):
    rule = engine.RULES[Received]

    def faulty_rule(turn, event):
        rule(turn, event)
        if event.report.run_id == "c":
            raise ZeroDivisionError

    monkeypatch.setitem(engine.RULES, Received, faulty_rule)
    await driver.commit(*map(submit, "abcde"))
    refusals = await asyncio.gather(*(desk.commit([report]) for report in driver.reports))

    assert [len(some) for some in refusals] == [0, 0, 1, 0, 0]
    assert await accepted_runs(ledger) == ["a", "b", "d", "e"]
    (letter,) = await ledger.dead_letters.list()
    assert (letter.message, "ZeroDivisionError" in letter.reason) == (driver.reports[2].payload, True)
    for run_id in "abcde":
        assert (await ledger.audit.compare(run_id)).differences == []
