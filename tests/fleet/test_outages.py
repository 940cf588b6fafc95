"""RabbitMQ, PostgreSQL and Redis fail under a fleet whose processes are never restarted."""

import time

import pytest
from waybill.contracts.topology import REPORTS, mailbox

from tests.fleet import until
from tests.fleet.outsider import await_queue, depth
from tests.fleet.plans import chain, does, finishes_once, step


@pytest.fixture
def held(fleet):
    """Two runs in mid-step, and a second worker that could take them over. See `finish`."""
    fleet.scale(workers=2)
    runs = (
        fleet.api.submit(step("a", does("effect", key="k", pause="before"))),
        fleet.api.submit(step("a", does("hold"))),
    )
    for run in runs:
        fleet.facts.await_gate(run)
    return runs


def finish(fleet, held):
    """New work and the held runs, each executed once."""
    calling, silent = held
    fleet.facts.open_gate(calling)
    assert finishes_once(fleet, calling) == "made k"
    assert fleet.facts.effect_keys(calling) == ["k"]
    assert finishes_once(fleet, fleet.api.submit(*chain(3))) == 3
    fleet.facts.open_gate(silent)
    assert finishes_once(fleet, silent) == 1


def submit_backlog(fleet):
    """More steps than a mailbox is given, so that the rest wait in the ledger."""
    run = fleet.api.submit(step("each", {"value": "{{ item }}"}, for_each=list(range(80))))
    load = fleet.api.call("overview")["agents"]["work"]
    assert (load["mailed"], load["queued"]) == (8, 72)
    return run


def await_not_ready(fleet):
    until(lambda: not fleet.is_ready(fleet.orchestrators[0]), "the orchestrator to say that it is not ready")


def test_the_broker_restarts_and_submits_made_meanwhile_each_run_once(fleet, held, rabbitmq):
    rabbitmq.stop()
    await_not_ready(fleet)
    backlog = submit_backlog(fleet)
    fleet.facts.open_gate(held[0])
    rabbitmq.start()
    assert finishes_once(fleet, backlog) == list(range(80))
    finish(fleet, held)
    fleet.await_ready(*fleet.orchestrators)


def test_submits_under_a_memory_alarm_return_and_each_run_once(fleet, held, rabbitmq):
    try:
        rabbitmq.set_memory_alarm(True)
        until(lambda: "publishing is blocked" in fleet.orchestrators[0].log(), "the orchestrator to name the alarm")
        backlog = submit_backlog(fleet)
        fleet.facts.open_gate(held[0])
        assert fleet.facts.starts(backlog) == []
    finally:
        rabbitmq.set_memory_alarm(False)
    assert finishes_once(fleet, backlog) == list(range(80))
    finish(fleet, held)


def test_a_mailbox_that_holds_a_request_is_deleted_and_so_is_the_queue_of_reports(fleet, held, rabbitmq):
    busy = fleet.api.submit(step("a", does("hold"), agent="solo", for_each=[1, 2]))
    fleet.facts.await_starts(busy, 2)
    waiting = fleet.api.submit(step("a", {"value": "found"}, agent="solo"))
    solo = mailbox("default", "solo")
    until(lambda: depth(fleet.urls["broker"], solo), "the request to reach the mailbox")
    for queue in (solo, REPORTS):
        rabbitmq.delete_queue(fleet.urls["broker"], queue)
    fleet.facts.open_gate(busy)
    assert finishes_once(fleet, waiting) == "found"
    assert finishes_once(fleet, busy) == [1, 1]
    finish(fleet, held)


def test_a_request_for_a_mailbox_that_was_deleted_while_empty_is_delivered(fleet, rabbitmq):
    fleet.scale(workers=2)
    queue = fleet.urls["broker"], mailbox("default", "solo")
    await_queue(*queue)
    rabbitmq.delete_queue(*queue)
    assert finishes_once(fleet, fleet.api.submit(step("a", {"value": "found"}, agent="solo"))) == "found"


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_postgresql_restarts(fleet, held, postgres, end):
    flowing = fleet.api.submit(*chain(10, seconds=0.02))
    fleet.facts.await_starts(flowing, 2)
    getattr(postgres, end)()
    fleet.facts.open_gate(held[0])
    if end == "stop":
        await_not_ready(fleet)  # which takes longer than a lease
    assert fleet.facts.effects(held[0]) == []
    postgres.start()
    assert finishes_once(fleet, flowing) == 10
    finish(fleet, held)


def test_redis_stops_and_returns_empty_and_work_goes_on_meanwhile(fleet, held, redis_server):
    redis_server.kill()
    back_at = time.monotonic() + 1.5 * fleet.lease_seconds
    assert finishes_once(fleet, fleet.api.submit(*chain(3))) == 3
    time.sleep(max(0, back_at - time.monotonic()))
    redis_server.start().wipe()
    finish(fleet, held)


def test_a_success_stays_a_success_when_redis_drops_its_lease_as_it_ends(fleet, held, redis_server):
    flowing = fleet.api.submit(*chain(20, seconds=0.02))
    until(lambda: redis_server.wipe() or fleet.api.status(flowing)["state"] != "RUNNING", "the chain to end")
    assert finishes_once(fleet, flowing) == 20
    fleet.facts.open_gate(held[1])
    redis_server.wipe()
    finish(fleet, held)
