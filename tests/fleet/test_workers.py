"""Workers that die, freeze or are told to stop."""

import os
import time

from tests.fleet import until
from tests.fleet.plans import await_death, does, executions, finishes_once, receipts_of, step


def test_a_killed_workers_step_moves_on_unless_it_is_unsafe_to_repeat(fleet):
    (first,) = fleet.scale(workers=1)
    safe = fleet.api.submit(step("a", does("hold")))
    unsafe = fleet.api.submit(step("a", does("hold"), repeatable=False))
    lost = [fleet.facts.await_starts(run) for run in (safe, unsafe)]
    first.kill()
    second = fleet.start_worker()
    await_death(*(start.pid for start in lost))

    again = fleet.facts.await_starts(safe, 2)
    assert (again.worker, again.attempt) == (second.name, 2)
    assert again.epoch > lost[0].epoch
    fleet.facts.open_gate(safe)
    assert fleet.api.wait(safe)["output"] == 2

    (question,) = fleet.api.wait(unsafe, "BLOCKED")["questions"]
    assert "not safe to repeat" in question["text"]
    assert executions(fleet, unsafe) == {"a": 1}
    fleet.facts.open_gate(unsafe)
    fleet.api.call("answer", run_id=unsafe, step_id="a", text="retry")
    assert fleet.api.wait(unsafe)["output"] == 2


def test_a_frozen_workers_step_moves_on_and_its_late_result_and_effects_are_refused(fleet):
    (first,) = fleet.scale(workers=1)
    result, effect = fleet.api.submit(step("a", does("hold"))), fleet.api.submit(step("a", does("effect_of_attempt")))
    fleet.facts.await_gate(result)
    fleet.facts.await_gate(effect, 1)
    first.freeze()
    fleet.start_worker()
    # Its agents run on, so a result and a call are waiting for it when it wakes.
    fleet.facts.open_gate(result)
    fleet.facts.open_gate(effect, 1)
    assert fleet.api.wait(result)["output"] == 2
    fleet.facts.await_gate(effect, 2)

    first.thaw()
    for run in (result, effect):
        until(lambda run=run: any("ended" in each["facts"] for each in receipts_of(fleet, run, "late")), "a late end")
    assert fleet.api.wait(result)["output"] == 2
    assert fleet.facts.effects(effect) == []
    fleet.facts.open_gate(effect, 2)
    assert fleet.api.wait(effect)["output"] == "made k2"
    assert fleet.facts.effect_keys(effect) == ["k2"]
    assert executions(fleet, result) == executions(fleet, effect) == {"a": 2}


def test_a_step_that_sleeps_or_spins_for_three_leases_is_not_taken_over(fleet):
    fleet.scale(workers=2)
    seconds = 3 * fleet.lease_seconds
    run = fleet.api.submit(step("sleep", {"seconds": seconds}), step("spin", does("spin", seconds=seconds)))
    assert finishes_once(fleet, run) == "spun"


def test_sigterm_drains_a_worker(fleet):
    fleet.scale(workers=2)
    held = fleet.api.submit(step("a", does("hold")), step("b", {"value": "{{ steps.a.output }}"}))
    leaving = fleet.services[fleet.facts.await_starts(held).worker]
    leaving.terminate()
    until(lambda: "draining" in leaving.log(), "the worker to say that it drains")

    new = fleet.api.submit(step("many", {"value": "{{ item }}"}, for_each=list(range(10))))
    assert finishes_once(fleet, new) == list(range(10))
    assert leaving.alive
    fleet.facts.open_gate(held)
    assert leaving.wait() == 0
    assert finishes_once(fleet, held) == 1
    assert leaving.name not in {start.worker for start in [*fleet.facts.starts(new), *fleet.facts.starts(held, "b")]}


def test_a_suspended_machine_uses_up_no_attempt_and_timeouts_count_waking_time(fleet):
    fleet.scale(workers=1)
    timeout = 2 * fleet.lease_seconds
    timed = fleet.api.submit(step("a", does("hold"), timeout=timeout, max_attempts=1))
    untimed = fleet.api.submit(step("a", does("hold"), max_attempts=1))
    for run in (timed, untimed):
        fleet.facts.await_gate(run)
    services = [*fleet.workers, *fleet.orchestrators]
    for service in services:
        service.freeze(agents_too=True)
    time.sleep(timeout + 1)
    for service in reversed(services):
        service.thaw()

    fleet.api.status(timed)
    time.sleep(0.3)  # several of the worker's ticks, any of which could take the timeout for due
    fleet.facts.open_gate(timed)
    assert finishes_once(fleet, timed) == 1
    assert finishes_once(fleet, fleet.api.submit(step("a", {"value": "awake"}))) == "awake"
    fleet.facts.open_gate(untimed)
    assert finishes_once(fleet, untimed) == 1


def test_a_step_that_kills_its_worker_fails_after_max_attempts_and_its_neighbours_succeed(fleet):
    fleet.scale(workers=1)
    limits = {"max_attempts": 2, "on_failure": "abort_plan"}
    poison = fleet.api.submit(step("a", does("kill_own_worker", parent_of_workers=os.getpid()), **limits))
    healthy = fleet.api.submit(step("a", does("hold"), for_each=[1, 2], **limits))
    fleet.facts.await_starts(healthy, 2)
    fleet.facts.open_gate(poison, "kill")
    until(lambda: not fleet.workers, "the worker to be killed")
    fleet.facts.open_gate(healthy)

    def both_have_ended():
        if not fleet.workers:
            fleet.start_worker()
        return all(fleet.api.status(run)["state"] != "RUNNING" for run in (poison, healthy))

    until(both_have_ended, "both runs to end")
    failed = fleet.api.wait(poison, "FAILED")["steps"]["a"]
    assert f"worker {failed['worker']} was lost (attempt 2 of 2)" in failed["error"]
    assert executions(fleet, poison) == {"a": 2}
    assert fleet.api.wait(healthy)["output"] == [2, 2]
