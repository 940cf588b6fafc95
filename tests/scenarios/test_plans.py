"""Joins, failure routes, retries and timeouts."""

from itertools import pairwise

import pytest
from waybill.contracts.limits import PERSON_TIMEOUT_SECONDS

from tests.scenarios.agents import alone, broken, echo, flaky, hang, running, slow, step

AGENTS = {"echo": echo, "slow": slow, "broken": broken, "flaky": flaky, "hang": hang}


def diamond(middle):
    join = step("join", "echo", ["{{ steps.short.output }}", "{{ steps.long3.output }}"])
    long_arm = [step("long1", "slow", wait_for=["top"]), middle, step("long3", "echo", "{{ steps.long2.output }}")]
    return [step("top", "echo"), step("short", "echo", "short"), *long_arm, join]


def test_a_diamond_with_uneven_arms_joins_once(stage):
    world = stage(AGENTS)
    world.submit(diamond(step("long2", "echo", "long")))
    world.check()
    assert world.output() == ["short", "long"]
    assert len(world.ran("join")) == 1


def test_twenty_parents_that_end_together_under_two_orchestrators_join_once(stage):
    world = stage({"a": (echo, {"concurrency": 20})}, orchestrators=2)
    parents = [alone(f"p{number}", "a", number) for number in range(20)]
    world.submit([*parents, step("join", "a", [f"{{{{ steps.p{number}.output }}}}" for number in range(20)])])
    with world.trap("step.done") as results:
        world.until(lambda: len(results) == 20)
    for place, result in enumerate(results):
        world.orchestrators[place % 2].take(result)
    world.check()
    assert world.output() == list(range(20))
    assert len(world.ran("join")) == 1


def test_a_failure_in_the_middle_of_an_arm_ends_the_run_promptly(stage):
    world = stage(AGENTS)
    world.submit(diamond(step("long2", "broken", on_failure="abort_plan")))
    world.until(lambda: world.run().state == "FAILED", seconds=1.1)
    assert [world.step(name).state for name in ("short", "long3", "join")] == ["DONE", "CANCELLED", "CANCELLED"]
    assert world.step().error == "step long2 failed: it is broken"


def test_an_arm_that_succeeds_on_its_second_attempt_joins_once(stage):
    world = stage(AGENTS)
    world.submit(diamond(step("long2", "flaky")))
    world.check()
    assert world.output() == ["short", "at last"]
    assert len(world.ran("join")) == 1


def test_abort_plan_stops_the_steps_that_are_running(stage):
    world = stage(AGENTS)
    world.submit([alone("other", "hang"), alone("s", "broken", on_failure="abort_plan")])
    world.check()
    assert (world.run().state, world.ran("other")[0].ending) == ("FAILED", "stopped")


@pytest.mark.parametrize("nested", [False, True])
def test_the_failure_of_the_last_open_item_aborts_the_run(stage, nested):
    world = stage(AGENTS)
    body = {"steps": [step("inner", "broken")]} if nested else {"agent": "broken"}
    world.submit([{"id": "s", "for_each": [1], "on_failure": "abort_plan", **body}])
    world.check()
    assert world.step().error == f"step s[0]{'.inner' * nested} failed: it is broken"


def test_continue_skips_the_step_and_keeps_its_error(stage):
    world = stage(AGENTS)
    told = ["{{ steps.s.state }}", "{{ steps.s.error }}", "{{ steps.s.output }}"]
    world.submit([step("s", "broken", on_failure="continue"), step("next", "echo", told)])
    assert world.finish() == "COMPLETED"
    assert world.output() == ["SKIPPED", "it is broken", None]


@pytest.mark.parametrize(
    ("answer", "state", "executions"),
    [("retry", "BLOCKED", 2), ("skip", "SKIPPED", 1), ("abort", "FAILED", 1), ("reassign echo", "DONE", 2)],
)
def test_ask_commander_does_as_the_person_says(stage, answer, state, executions):
    world = stage(AGENTS)
    world.submit([step("s", "broken")])
    assert "it is broken" in world.question("s")["text"]
    world.answer("s", answer)
    world.wait(1)
    assert (world.step("s").state, len(world.executions)) == (state, executions)


def test_a_question_that_nobody_answers_ends_the_run(stage):
    world = stage(AGENTS)
    world.submit([step("s", "broken")])
    world.question("s")
    world.sleep(PERSON_TIMEOUT_SECONDS)
    assert world.finish() == "FAILED"
    assert "nobody answered" in world.step().error


def test_retries_back_off_and_end_at_max_attempts(stage):
    world = stage(AGENTS)
    world.submit([step("s", "flaky", 99, max_attempts=4, retry_delay=4, on_failure="abort_plan")])
    assert world.finish() == "FAILED"
    gaps = [later.started_at - earlier.started_at for earlier, later in pairwise(world.executions)]
    assert all(least <= gap <= 1.25 * least + 0.6 for gap, least in zip(gaps, (4, 8, 16), strict=True))
    assert world.step("s").error == "not yet (attempt 4 of 4)"


def test_a_timeout_stops_the_attempt_before_the_next_begins(stage):
    world = stage(AGENTS, workers=2)
    world.submit([step("s", "hang", timeout=1, max_attempts=2, on_failure="abort_plan")])
    first = running(world, "s")
    world.until(lambda: first.ending == "timeout", seconds=1.3)
    assert len(world.executions) == 1
    world.check()
    assert "timed out after 1 s (attempt 2 of 2)" in world.step("s").error


def test_the_orchestrator_times_out_a_step_whose_worker_does_not(stage):
    world = stage(AGENTS)
    world.workers[0].protocol.tick = lambda: None
    world.submit([step("s", "hang", timeout=1, max_attempts=1, on_failure="abort_plan")])
    assert world.finish() == "FAILED"
    assert "no usable report came from its worker" in world.step("s").error


def test_a_timeout_does_not_count_the_wait_for_an_absent_ledger(stage):
    async def work(data, ctx):
        await ctx.sleep(1)
        await ctx.checkpoint(1)
        await ctx.sleep(1)

    world = stage({"a": work})
    world.submit([step("s", "a", timeout=3, max_attempts=1)])
    running(world, "s")
    world.database.up = False
    world.wait(60)
    world.database.up = True
    assert world.finish() == "COMPLETED"


def test_a_step_with_no_input_that_returns_nothing_completes(stage):
    world = stage(AGENTS)
    world.submit([{"id": "s", "agent": "echo"}])
    world.check()
    assert world.step("s").output == {"data": None}
    assert world.dead_letters() == []
