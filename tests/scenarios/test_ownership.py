"""Who holds a step when workers die, freeze or cannot be heard."""

import pytest
from waybill.contracts.errors import Conflict
from waybill.contracts.limits import MAX_REJECTIONS
from waybill.core.commands import Adopt

from tests.scenarios.agents import alone, echo, hang, running, slow, step
from tests.simulator.orchestrator import CRASH_POINTS


def test_a_dead_workers_step_moves_on_within_the_lease_and_two_seconds(stage):
    world = stage({"a": slow}, workers=2, lease_seconds=10)
    world.submit([step("s", "a", 30)])
    world.wait(5)
    world.ran("s")[0].worker.crash()
    world.until(lambda: len(world.ran("s")) == 2, seconds=12)
    world.check()
    assert world.output() == "attempt 2"


def test_a_stale_owners_result_is_a_late_fact_and_its_cost_is_counted(stage):
    world = stage({"a": slow}, workers=2)
    world.submit([step("s", "a")])
    stale = world.catch("step.done")
    (first := world.ran("s")[0].worker).freeze()
    world.until(lambda: len(world.ran("s")) == 2)
    world.deliver(stale)
    assert world.step("s").output is None
    world.finish()
    first.thaw()
    world.check()
    assert world.output() == "attempt 2"
    assert world.story("s").count("late") == 1
    assert world.step().usage == {"tokens": 20}


def test_a_stale_owner_begins_no_effect(stage):
    async def pay(data, ctx):
        await ctx.sleep(1)
        return await ctx.effect(f"pay {ctx.attempt}", lambda: ctx.outside.make(f"pay {ctx.attempt}"))

    world = stage({"a": pay}, workers=2)
    world.submit([step("s", "a")])
    (first := running(world, "s").worker).freeze()
    with world.trap("step.revoke"):
        world.finish()
        first.thaw()
        world.until(lambda: "late" in world.story("s"))
    world.check()
    assert world.outside.standing == {"pay 2"}


@pytest.mark.parametrize("down", [["broker_up"], ["leases_up"], ["broker_up", "leases_up"], ["up"]], ids=str)
def test_an_outage_of_many_leases_neither_stops_nor_repeats_an_attempt(stage, down):
    world = stage({"a": slow}, workers=2)
    world.submit([alone("ends_within", "a", 5), alone("outlasts", "a", 60)])
    running(world, "outlasts")
    server = world.database if down == ["up"] else world.network
    vars(server).update(dict.fromkeys(down, False))
    world.wait(40)
    vars(server).update(dict.fromkeys(down, True))
    world.network.beats.clear()
    world.check()
    assert [each.ending for each in world.executions] == ["done", "done"]


@pytest.mark.parametrize("visibly", [True, False])
def test_a_sleeping_machine_uses_up_no_attempt_and_no_timeout(stage, visibly):
    world = stage({"a": slow})
    world.submit([step("s", "a", 5, timeout=10, max_attempts=1)])
    running(world, "s")
    world.sleep(8 * 3600, visibly=visibly)
    world.check()
    assert world.output() == "attempt 1"


def test_a_step_that_kills_its_worker_fails_and_its_neighbours_survive(stage):
    async def work(is_poison, ctx):
        await ctx.sleep(0.5 if is_poison else 2)
        if is_poison:
            worker = ctx.execution.worker
            worker.later(0, worker.crash)
            world.clock.later(1, world.add_worker)
            await hang(None, ctx)
        return "well"

    world = stage({"a": work})
    world.submit([step("s", "a", "{{ item }}", for_each=[False, True, False, False], on_failure="continue")])
    world.check()
    assert world.output() == ["well", None, "well", "well"]
    assert len(world.ran("s[1]")) == 3
    assert f"worker {world.ran('s[1]')[-1].worker} was lost" in world.step("s[1]").error


def test_an_unsafe_step_waits_for_a_person_when_its_worker_is_lost(stage):
    world = stage({"a": slow}, workers=2)
    world.submit([step("s", "a", repeatable=False)])
    running(world, "s").worker.crash()
    assert "not safe to repeat" in world.question("s")["text"]
    world.wait(60)
    assert (world.run().state, len(world.executions)) == ("BLOCKED", 1)
    world.answer("s", "retry")
    world.check()
    assert world.output() == "attempt 2"


def test_a_checkpoint_lets_the_next_attempt_resume(stage):
    done = []

    async def count(data, ctx):
        for number in range(await ctx.restore(0), 4):
            await ctx.sleep(1)
            done.append(number)
            await ctx.checkpoint(number + 1)

    world = stage({"a": count}, workers=2)
    world.submit([step("s", "a")])
    world.wait(2.5)
    world.ran("s")[0].worker.crash()
    world.check()
    assert done == [0, 1, 2, 3]


def test_a_worker_that_shuts_down_hands_its_step_back_at_no_cost(stage):
    world = stage({"a": slow}, workers=2)
    world.submit([step("s", "a", max_attempts=1)])
    running(world, "s").worker.protocol.interrupt()
    world.check()
    assert world.output() == "attempt 2"


def test_a_step_waits_minutes_for_its_workers_to_get_a_changed_team(stage):
    world = stage({"a": echo})
    world.change_agent("a", env=["NEW"])
    world.submit([step("s", "a", on_failure="continue")])
    world.wait(240)
    world.workers[0].serve(world.team)
    assert (world.finish(), world.output()) == ("COMPLETED", 1)


def test_a_rejection_loop_ends_at_its_limit_and_asks_a_person(stage):
    world = stage({"a": echo})
    world.change_agent("a", env=["NEW"])
    world.submit([step("s", "a")])
    world.wait(300)
    assert "definition of agent 'a'" in world.question("s")["text"]
    assert world.story("s").count("rejected") == MAX_REJECTIONS
    world.workers[0].serve(world.team)
    world.answer("s", "retry")
    assert world.finish() == "COMPLETED"


def test_a_revoked_permission_stops_queued_work_and_spares_what_runs(stage):
    world = stage({"a": (slow, {"capabilities": ["edit"], "concurrency": 1})}, limits={"MAILBOX_WINDOW": 1})
    world.submit([step("s", "a", 2, for_each=[0, 1, 2], requires=["edit"], on_failure="continue")])
    running(world, "s[0]")
    assert [world.step(f"s[{index}]").lane for index in range(3)] == ["owned", "mailed", "queued"]
    world.change_agent("a", capabilities=[])
    world.check()
    assert world.output() == ["attempt 1", None, None]
    assert all("lacks the capability 'edit'" in world.step(name).error for name in ("s[1]", "s[2]"))


def test_embedded_processes_leave_each_others_steps_alone_until_one_dies(stage):
    world = stage({"a": slow}, workers=0, orchestrators=0)
    first, second, third = (world.add_embedded() for _ in range(3))
    world.submit([step("s", "a", 30, max_attempts=1)], through=first)
    world.wait(20)
    assert len(world.executions) == 1
    world.crash_embedded(first)
    world.adopt(second)
    with pytest.raises(Conflict, match="just been taken over"):
        world.command(Adopt("r", third.driver, previous=first.driver), third)
    world.check()
    assert world.output() == "attempt 2"
    assert world.ran("s")[1].worker.network is second.network


@pytest.mark.parametrize("point", CRASH_POINTS)
def test_a_chain_of_ten_runs_once_though_an_orchestrator_dies_at_every_step(stage, point):
    world = stage({"a": slow})
    world.submit([step(f"s{number}", "a", 0.1) for number in range(10)])
    for number in range(10):
        done = world.catch("step.done", step=f"s{number}")
        world.orchestrators[-1].fails_at = point
        world.deliver(done)
        world.add_orchestrator()
    world.check()
    assert len(world.executions) == 10


def test_adopting_a_run_keeps_the_mailbox_within_its_window(stage):
    world = stage({"a": echo}, workers=0, orchestrators=0, limits={"MAILBOX_WINDOW": 2})
    first, second = world.add_embedded(), world.add_embedded()
    world.submit([step("s", "a", for_each=[1, 2])], "left", through=first)
    world.submit([step("s", "a", for_each=[1, 2])], "own", through=second)
    world.crash_embedded(first)
    world.adopt(second, "left")
    assert [world.step(f"s[{index}]", "left").lane for index in (0, 1)] == ["queued", "queued"]
    world.check()
