"""Orchestrators that die, freeze or are told to stop. None of it may repeat or stop an attempt."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

from tests.fleet import until
from tests.fleet.plans import chain, does, executions, finishes_once, step

HELD_THEN_MORE = step("a", does("effect", key="k", pause="before")), step("b", {"value": "{{ steps.a.output }}"})


def test_a_join_runs_once_and_sees_every_output_under_two_orchestrators(fleet):
    fleet.scale(orchestrators=2, workers=2)
    parents = [step(f"p{place}", does("hold", value=place)) for place in range(20)]
    outputs = [f"{{{{ steps.{each['id']}.output }}}}" for each in parents]
    wide = fleet.api.submit(*parents, step("join", {"value": outputs}))
    diamond = fleet.api.submit(
        *chain(4),
        step("short", {"value": "{{ steps.s0.output * 10 }}"}),
        step("join", {"value": ["{{ steps.s3.output }}", "{{ steps.short.output }}"]}),
    )
    fleet.facts.await_starts(wide, 20)
    fleet.facts.open_gate(wide)
    assert finishes_once(fleet, wide) == list(range(20))
    assert finishes_once(fleet, diamond) == [4, 10]


def test_work_goes_on_while_one_of_two_orchestrators_is_frozen_and_after_it_is_killed(fleet):
    fleet.scale(orchestrators=2, workers=2)
    victim = fleet.orchestrators[0]  # the one that takes the submits

    def amid_work(harm):
        runs = [fleet.api.submit(*chain(6, seconds=0.02)) for _ in range(4)]
        fleet.facts.await_starts(runs[-1], 2)
        harm()
        assert [finishes_once(fleet, run) for run in runs] == [6] * 4
        return runs

    runs = amid_work(victim.freeze)
    victim.thaw()  # with a stale cache, and reports that have long been settled
    amid_work(victim.kill)
    assert [finishes_once(fleet, run) for run in runs] == [6] * 4


def test_attempts_outlast_the_only_orchestrator_being_frozen_or_killed_for_over_a_lease(fleet):
    fleet.scale(orchestrators=1, workers=2)
    (only,) = fleet.orchestrators
    for harm, heal in ((only.freeze, only.thaw), (only.kill, fleet.start_orchestrator)):
        calling, silent = fleet.api.submit(*HELD_THEN_MORE), fleet.api.submit(step("a", does("hold")))
        for run in (calling, silent):
            fleet.facts.await_gate(run)
        harm()
        fleet.facts.open_gate(calling)
        time.sleep(1.2 * fleet.lease_seconds)
        assert fleet.facts.effects(calling) == []  # its intent must be recorded first
        heal()
        assert finishes_once(fleet, calling) == "made k"
        assert fleet.facts.effect_keys(calling) == ["k"]
        fleet.facts.open_gate(silent)
        assert finishes_once(fleet, silent) == 1


def test_a_chain_of_ten_has_ten_executions_though_the_orchestrator_is_killed_at_random(fleet):
    fleet.scale(orchestrators=1, workers=2)
    run = fleet.api.submit(*chain(10, seconds=0.05))
    for started in sorted(random.sample(range(1, 10), 4)):
        fleet.facts.await_starts(run, started)
        time.sleep(delay := random.uniform(0, 0.08))
        print(f"killed {delay:.3f} s after start {started}")
        fleet.orchestrators[0].kill()
        fleet.start_orchestrator()
    assert finishes_once(fleet, run) == 10
    done = [receipt["step_id"] for receipt in fleet.api.receipts(run) if receipt["state"] == "DONE"]
    assert done == [*(f"s{place}" for place in range(10)), None]


def test_sigterm_drains_an_orchestrator(fleet):
    fleet.scale(orchestrators=1, workers=2)
    (leaving,) = fleet.orchestrators
    held = fleet.api.submit(step("a", does("hold")))
    with ThreadPoolExecutor() as threads:
        long_poll = threads.submit(fleet.api.try_call, "wait", run_id=held, seconds=25)
        runs = [fleet.api.submit(*chain(10, seconds=0.05)) for _ in range(3)]
        fleet.facts.await_starts(runs[-1], 4)
        leaving.terminate()
        assert leaving.wait() == 0
        assert long_poll.result().json()["state"] == "RUNNING"
    fleet.start_orchestrator()
    fleet.facts.open_gate(held)
    assert [finishes_once(fleet, run) for run in (*runs, held)] == [10, 10, 10, 1]


def test_nothing_starts_after_a_cancel_with_no_worker_or_in_a_retry_delay_though_all_restarts(fleet):
    fleet.scale(orchestrators=1, workers=1)
    delayed = fleet.api.submit(step("a", does("flaky"), agent="solo", retry_delay=4))
    fleet.facts.await_starts(delayed)
    until(lambda: fleet.api.status(delayed)["steps"]["a"]["error"], "the first attempt to fail")
    fleet.scale(orchestrators=1, workers=0)
    due_at = time.monotonic() + 5  # the delay, with its spread
    mailed = fleet.api.submit(step("a", agent="solo"))
    fleet.api.await_step(mailed, "a", "REQUESTED")
    for run in (delayed, mailed):
        fleet.api.call("cancel", run_id=run)

    fleet.scale(orchestrators=0, workers=0)
    fleet.scale(orchestrators=1, workers=1)
    time.sleep(max(0, due_at - time.monotonic()))
    # With its one slot, the agent takes this only after whatever was in its mailbox.
    assert finishes_once(fleet, fleet.api.submit(step("a", {"value": "last"}, agent="solo"))) == "last"
    for run, count in ((delayed, 1), (mailed, 0)):
        assert fleet.api.wait(run, "CANCELLED")["steps"]["a"]["state"] == "CANCELLED"
        assert executions(fleet, run)["a"] == count
