"""Real orchestrators on PostgreSQL, whose clock the test sets."""

import asyncio
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from waybill.artifacts.folder import ArtifactFolder
from waybill.broker.memory import MemoryBroker
from waybill.contracts.team import Team
from waybill.core import schedules
from waybill.core.commands import Cancel
from waybill.core.schedules import Schedule
from waybill.files import parse_plan
from waybill.leases.memory import MemoryLeases
from waybill.ledger import Ledger, open_database
from waybill.orchestrator import desk
from waybill.orchestrator.service import Orchestrator

NOON = 1_798_804_800  # 2027-01-01T12:00:00Z


@pytest.fixture
async def fleet(database_url, tmp_path, monkeypatch):
    fleet = SimpleNamespace(now=NOON - 30, orchestrators=[])
    monkeypatch.setattr(desk, "time", SimpleNamespace(time=lambda: fleet.now, monotonic=time.monotonic))

    async def start():
        parts = await open_database(database_url), MemoryBroker(), MemoryLeases(), ArtifactFolder(tmp_path)
        fleet.orchestrators.append(Orchestrator(*parts, lease_seconds=10))

    async def stop(orchestrator):
        fleet.orchestrators.remove(orchestrator)
        await orchestrator.close()
        await orchestrator.database.close()

    async def sweep(now):
        fleet.now = now
        await asyncio.gather(*(each.desk().sweep(2) for each in fleet.orchestrators))
        return sorted(run.id for run in await fleet.ledger.history.runs())

    async def add(name, text="Go?", agent="user"):
        graph = parse_plan({"steps": [{"id": "a", "agent": agent, "input": text}]})
        new = Schedule(name, "* * * * *", "UTC", graph.hash, {})
        await fleet.ledger.schedules.put(name, graph, lambda old: schedules.put(old, new, fleet.now, may_replace=True))

    fleet.ledger = Ledger(await open_database(database_url), "default")
    fleet.start, fleet.stop, fleet.sweep, fleet.add = start, stop, sweep, add
    await start()
    await start()
    yield fleet
    for orchestrator in list(fleet.orchestrators):
        await stop(orchestrator)
    await fleet.ledger.database.close()


async def test_one_run_a_tick_through_a_restart_and_steps_of_the_clock(fleet):
    await fleet.add("s")
    assert await fleet.sweep(NOON - 1) == []
    await fleet.stop(fleet.orchestrators[0])
    await fleet.start()
    runs = ["s@2027-01-01T12:00:00Z"]
    assert await fleet.sweep(NOON) == runs
    assert await fleet.sweep(NOON - 2) == await fleet.sweep(NOON + 1) == runs
    runs.append("s@2027-01-01T12:01:00Z")
    assert await fleet.sweep(NOON + 60) == runs
    runs.append("s@2027-01-02T12:01:00Z")
    assert await fleet.sweep(NOON + 86400 + 70) == await fleet.sweep(NOON + 86400 + 71) == runs
    schedule = await fleet.ledger.schedules.get("s")
    assert [schedule.run_id(tick) for tick in schedule.ran] == runs[::-1]
    assert schedule.missed[0].first == "2027-01-01T12:02:00Z"
    assert (await fleet.ledger.history.run(runs[0])).scheduled == "2027-01-01T12:00:00Z"


async def test_a_pruned_run_does_not_come_again_with_a_new_plan_or_from_a_stale_sweep(fleet):
    await fleet.add("s")
    first, slow = fleet.orchestrators
    stale = await slow.desk()._sweep.run(NOON, 0, 2)
    assert stale.events
    [run_id] = await fleet.sweep(NOON)
    await first.command(Cancel(run_id))
    assert await fleet.ledger.upkeep.prune_run(run_id)
    await slow.desk().commit(stale.events)
    fleet.now = NOON - 2
    await fleet.add("s", "Another plan?")
    assert await fleet.sweep(NOON) == []
    assert await fleet.sweep(NOON + 60) == ["s@2027-01-01T12:01:00Z"]


async def test_broken_schedules_stop_no_other(fleet):
    await fleet.add("agentless", agent="gone")
    await fleet.add("planless")
    await fleet.add("zoneless")
    await fleet.add("sound")
    await fleet.ledger.schedules.change("planless", lambda old: replace(old, plan_hash="lost"))
    await fleet.ledger.schedules.change("zoneless", lambda old: replace(old, timezone="Mars/Olympus"))
    await fleet.sweep(NOON)
    assert await fleet.sweep(NOON + 60) == ["sound@2027-01-01T12:00:00Z", "sound@2027-01-01T12:01:00Z"]
    found = {each.name: each for each in await fleet.ledger.schedules.all()}
    [missed] = found["agentless"].missed
    assert missed.count == 2 and "unknown agent 'gone'" in missed.why
    assert found["planless"].missed_total == 2 and "Mars/Olympus" in found["zoneless"].problem

    await fleet.ledger.teams.apply(Team(agents={"gone": {"python": "back:again"}}), fleet.now)
    assert "agentless@2027-01-01T12:02:00Z" in await fleet.sweep(NOON + 120)
    assert (await fleet.ledger.schedules.get("agentless")).problem is None
