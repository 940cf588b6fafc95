from itertools import pairwise

import pytest
from waybill.contracts.limits import MAX_PAUSES

from tests.features.support import Crowd, alone, blocked, counts, each, order, reaches, step, work

SLOW = {"seconds": 0.3}


def gaps(executions):
    return [later.started_at - earlier.started_at for earlier, later in pairwise(executions)]


def test_an_agents_limit_holds_across_runs_workers_and_orchestrators(stage):
    world = stage({"scarce": (work, {"limit": {"concurrency": 2}})}, workers=3, orchestrators=2)
    crowd = Crowd(world)
    for run_id in "xyz":
        world.submit([each("all", "scarce", [SLOW] * 5)], run_id)
    world.check()
    assert (crowd.most, set(world.outcomes.values())) == (2, {"COMPLETED"})
    assert world.clock.awake < 15 / 2 * 0.3 + 1


def test_a_key_is_shared_by_agents(stage):
    agents = {name: (work, {"keys": ["gpu"]}) for name in ("one", "two")}
    world = stage(agents, team={"limits": {"gpu": {"concurrency": 3}}}, workers=2, orchestrators=2)
    crowd = Crowd(world)
    for name in agents:
        world.submit([each("all", name, [SLOW] * 6)], name)
    world.check()
    assert crowd.most == 3


def test_a_key_from_a_template_is_held_by_one_step_at_a_time_and_holds_up_no_other(stage):
    world = stage()
    everyone, ann = Crowd(world), Crowd(world, lambda it: it.request.input_ref["data"]["say"] == "ann")
    items = [SLOW | {"say": name} for name in ("ann", "ann", "ann", "bob")]
    world.submit([each("all", "work", items, keys=["customer-{{ item.say }}"])])
    world.check()
    assert (ann.most, everyone.most, order(world)) == (1, 2, ["all[0]", "all[3]", "all[1]", "all[2]"])


def test_steps_that_name_two_keys_in_either_order_do_not_deadlock(stage):
    world = stage(workers=2)
    crowd = Crowd(world)
    world.submit([alone(f"s{n}", "work", SLOW, keys=["a", "b"][:: 1 if n % 2 else -1]) for n in range(6)])
    assert (world.finish(), crowd.most) == ("COMPLETED", 1)
    world.check()


def test_a_step_that_needs_two_keys_is_not_starved_by_those_that_need_one(stage):
    world = stage()
    streams = [
        each(key, "work", [{"seconds": time}] * 40, keys=[key], wait_for=[]) for key, time in (("a", 0.31), ("b", 0.47))
    ]
    world.submit(
        [alone("first", "work", SLOW, keys=["a"]), alone("second", "work", {"seconds": 0.5}, keys=["b"])], "early"
    )
    world.submit([step("both", "work", SLOW, keys=["a", "b"])], "old")
    world.submit(streams)
    world.check()
    assert order(world).index("both") < 8


def test_a_lost_worker_gives_its_holds_back(stage):
    world = stage()
    world.submit([alone(name, "work", {"seconds": 1}, keys=["k"]) for name in "ab"])
    reaches(world, "a", "WORKING")
    world.workers[0].crash()
    world.add_worker()
    assert (world.finish(), counts(world, "a", "b")) == ("COMPLETED", [2, 1])
    world.check()


def test_a_raised_limit_frees_those_that_wait(stage):
    world = stage({"scarce": (work, {"limit": {"concurrency": 1}})})
    crowd = Crowd(world)
    world.submit([each("all", "scarce", [{"seconds": 10}] * 3)])
    world.wait(2)
    world.change_agent("scarce", limit={"concurrency": 3})
    world.wait(2)
    assert crowd.most == 3
    world.check()


@pytest.mark.parametrize("by", ["agent", "key"])
def test_a_rate_spaces_starts_across_runs_even_after_a_time_with_no_worker(stage, by):
    rate = {"rate": "120/m"}
    agents = {name: (work, {"limit": rate} if by == "agent" else {"keys": ["api"]}) for name in ("one", "two")}
    world = stage(agents, team={"limits": {"api": rate}}, workers=0, orchestrators=2)
    for run_id, agent in (("x", "one"), ("y", "one" if by == "agent" else "two")):
        world.submit([each("all", agent, [{}] * 6)], run_id)
    world.wait(5)
    world.add_worker(), world.add_worker()
    world.check()
    assert len(world.executions) == 12 and min(gaps(world.executions)) > 0.49 and max(gaps(world.executions)) < 0.6


def test_a_retry_after_pauses_the_agent_on_all_workers_and_costs_no_attempt(stage):
    world = stage(workers=2, orchestrators=2)
    world.submit([step("a", "work", [{"transient": 10}, {"transient": 10}, {}], max_attempts=1)])
    world.wait(1)
    world.submit([alone("same", "work", {}), alone("other")], "later")
    world.wait(1)
    assert "pause" in world.step("same", "later").reason and world.step("other", "later").state == "DONE"
    assert (world.finish(), world.finish("later")) == ("COMPLETED", "COMPLETED")
    assert all(10 <= gap < 11 for gap in gaps(world.ran("a"))) and world.ran("same", "later")[0].started_at >= 10
    world.check()


def test_a_pause_holds_back_requests_that_are_in_the_mailbox_already(stage):
    world = stage({"single": (work, {"concurrency": 1})})
    world.submit([each("all", "single", [[{"transient": 5}, {}], {}, {}])])
    assert world.finish() == "COMPLETED"
    assert gaps(world.executions)[0] >= 5
    world.check()


def test_pauses_are_free_only_so_often(stage):
    world = stage()
    world.submit([step("a", "work", {"transient": 0.01}, max_attempts=2, on_failure="abort_plan")])
    assert (world.finish(), counts(world, "a")) == ("FAILED", [MAX_PAUSES + 2])
    world.check()


def test_higher_priority_goes_first_and_then_age(stage):
    world = stage({"single": (work, {"concurrency": 1})})
    priorities = {"low": -1, "a": 0, "high": 5, "b": 0}
    world.submit([alone(name, "single", SLOW, priority=priority) for name, priority in priorities.items()])
    world.check()
    assert order(world) == ["high", "a", "b", "low"]


@pytest.mark.parametrize("settings", [{"concurrency": 1}, {"limit": {"concurrency": 1}}, {"limit": {"rate": "3/s"}}])
def test_an_urgent_run_overtakes_a_full_mailbox(stage, settings):
    world = stage({"single": (work, settings)}, orchestrators=2)
    world.submit([each("all", "single", [SLOW] * 100)])
    world.wait(2)
    before = len(world.executions)
    world.submit({"priority": 10, "steps": [step("urgent", "single", SLOW)]}, "urgent")
    world.check()
    assert order(world).index("urgent") <= before + 1
    assert len(world.executions) == 101 and len(world.receipts) < 101 * 12


def test_a_step_that_waits_for_a_person_holds_no_key(stage):
    world = stage()
    world.submit([alone("a", "work", {"fail": "no"}, keys=["k"]), alone("b", keys=["k"])])
    assert (list(blocked(world)), counts(world, "b")) == (["a:1"], [1])
    world.cancel()
    world.check()
