"""Schedules, fired by the sweep of whichever orchestrator is first."""

import pytest
from waybill.core import schedules
from waybill.core.schedules import Schedule
from waybill.files import parse_plan

from tests.simulator.clock import finish
from tests.simulator.orchestrator import CRASH_POINTS, UNSURE

PLAN = {"steps": [{"id": "a", "agent": "echo", "input": "{{ run.scheduled }}"}]}


async def echo(data, ctx):
    return data


def schedule(world, cron, *ticks):
    graph, ids = parse_plan(PLAN), [f"s@2027-01-15T{tick}Z" for tick in ticks]
    new = schedules.put(None, Schedule("s", cron, "UTC", graph.hash, {}), world.clock.time(), may_replace=False)
    finish(world.ledger.schedules.put("s", graph, lambda _: new))
    world.graphs |= dict.fromkeys(ids, graph)
    return ids


@pytest.mark.parametrize("point", [*CRASH_POINTS, UNSURE])
def test_an_orchestrator_fails_on_the_tick(stage, point):
    world = stage({"echo": echo}, orchestrators=2)
    ids = schedule(world, "*/10 * * * * *", "08:00:10", "08:00:20")
    world.wait(9.9)
    world.orchestrators[0].fails_at = point
    world.wait(19)
    assert world.orchestrators[0].fails_at is None and list(world.outcomes) == ids
    assert [(world.output(run_id=each), len(world.ran("a", each))) for each in ids] == [(each[2:], 1) for each in ids]
    world.check()


def test_a_machine_that_slept_catches_up_once(stage):
    world = stage({"echo": echo}, orchestrators=2)
    ids = schedule(world, "0 * * * *", "13:00:00")
    world.wait(1)
    world.sleep(5.5 * 3600)
    world.wait(10)
    assert list(world.outcomes) == ids and finish(world.ledger.schedules.get("s")).missed_total == 4
    world.check()
