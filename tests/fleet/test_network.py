"""Connections that break or go silent, and messages that come twice and out of order."""

import time

import pytest

from tests.fleet import until
from tests.fleet.plans import chain, does, executions, finishes_once, receipts_of, step


@pytest.fixture(scope="module")
def fleet_options():
    return {"noisy": True}


def hold_a_step(fleet):
    """The run and its worker. Another worker is idle."""
    fleet.scale(workers=2, proxied=True)
    run = fleet.api.submit(step("a", does("hold")))
    return run, fleet.services[fleet.facts.await_starts(run).worker]


def test_a_workers_connections_are_cut_in_mid_step_and_it_keeps_the_step(fleet):
    run, owner = hold_a_step(fleet)
    owner.links["broker"].refuse(True)
    for link in owner.links.values():
        link.cut()
    fleet.facts.open_gate(run)
    time.sleep(1.5 * fleet.lease_seconds)
    assert fleet.api.status(run)["state"] == "RUNNING"
    owner.links["broker"].refuse(False)
    assert finishes_once(fleet, run) == 1
    assert len([each for each in receipts_of(fleet, run, "done") if each["step_id"]]) == 1


def test_all_connections_are_cut_again_and_again_amid_work(fleet):
    fleet.scale(workers=2, proxied=True)
    runs = [fleet.api.submit(*chain(8, seconds=0.05)) for _ in range(4)]
    for started in (2, 4, 6):
        fleet.facts.await_starts(runs[0], started)
        for service in (*fleet.orchestrators, *fleet.workers):
            for link in service.links.values():
                link.cut()
    assert [finishes_once(fleet, run) for run in runs] == [8] * 4


def test_an_orchestrator_that_hears_nothing_through_a_black_hole_replaces_nobody(fleet):
    run, _ = hold_a_step(fleet)
    links = fleet.orchestrators[0].links
    for server in ("broker", "redis"):  # with the ledger in reach, it could
        links[server].stall(True)
    time.sleep(2 * fleet.lease_seconds)
    flowing = fleet.api.submit(*chain(3))
    for server in ("broker", "redis"):
        links[server].cut()  # what was held back is lost
        links[server].stall(False)
    assert finishes_once(fleet, flowing) == 3
    fleet.facts.open_gate(run)
    assert finishes_once(fleet, run) == 1


def test_a_worker_in_a_black_hole_is_replaced_and_its_result_is_kept_as_a_late_fact(fleet):
    run, owner = hold_a_step(fleet)
    for link in owner.links.values():
        link.stall(True)
    fleet.facts.open_gate(run)
    assert fleet.api.wait(run)["output"] == 2
    for link in owner.links.values():
        link.stall(False)

    (late,) = until(lambda: receipts_of(fleet, run, "late"), "the first result")
    assert late["facts"]["body"]["output"] == {"data": 1}
    assert fleet.api.wait(run)["output"] == 2
    assert executions(fleet, run) == {"a": 2}


def test_eight_workers_execute_fifty_steps_once_though_every_message_comes_twice_and_out_of_order(fleet):
    fleet.scale(workers=2)
    fleet.await_ready(*[fleet.start_worker("--agent", "work") for _ in range(6)])
    noise = fleet.folder / "noise"
    noise.touch()
    try:
        wide = fleet.api.submit(step("each", {"value": "{{ item }}"}, for_each=list(range(50))))
        effects = fleet.api.submit(step("each", does("effect", key="k{{ item }}"), for_each=list(range(10))))
        chained = fleet.api.submit(*chain(5))
        assert finishes_once(fleet, wide) == list(range(50))
        assert finishes_once(fleet, effects) == [f"made k{number}" for number in range(10)]
        assert finishes_once(fleet, chained) == 5
        assert sorted(fleet.facts.effect_keys(effects)) == [f"k{number}" for number in range(10)]
        assert noise.stat().st_size > 2 * 3 * 65  # a request, a result and its answer for each step, at least
        assert fleet.api.call("dead/list")["total"] == 0
    finally:
        noise.unlink()
