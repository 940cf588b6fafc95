"""Steps that need several holds at once: none is stranded, and a long line costs few receipts."""

from random import Random

import pytest

from tests.features.support import Crowd, each, step, work


def test_a_backlog_of_thousands_behind_five_holds_costs_few_receipts_and_starves_nobody(stage):
    scarce = {"limit": {"concurrency": 4, "rate": "200/s"}, "keys": ["api"]}
    world = stage({"scarce": (work, scarce)}, team={"limits": {"api": {"concurrency": 3}}})
    items = each("all", "scarce", [{"spend": {"tokens": 1}}] * 2000, max_parallel=3)
    world.submit({"budget": {"tokens": 10**6}, "steps": [items]})
    world.wait(0.2)
    world.submit([step("a")], "free")
    world.submit([step("a", "scarce", {})], "behind")
    world.finish("free")
    assert len(world.executions) < 100
    world.check()
    assert set(world.outcomes.values()) == {"COMPLETED"}
    assert len(world.receipts) < 2000 * 14


def test_a_run_that_its_own_limit_holds_back_does_not_hold_up_another(stage):
    world = stage({"scarce": (work, {"limit": {"concurrency": 2}})})
    world.submit([each("all", "scarce", [{"seconds": 1}] * 2)], "first")
    world.submit([each("all", "scarce", [{"seconds": 5}] * 200, max_parallel=1)])
    world.submit([each("all", "scarce", [{}] * 5)], "last")
    world.finish("last")
    assert world.clock.awake < 2
    world.cancel()
    world.check()


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_holds_ends_within_its_limits(stage, seed):
    random = Random(seed)
    limits = {key: {"concurrency": random.randint(1, 3), "rate": random.choice([None, None, "20/s"])} for key in "abc"}
    own = {name: {"concurrency": random.randint(1, 4), "rate": random.choice([None, "30/s"])} for name in ("x", "y")}
    agents = {name: (work, {"limit": limit}) for name, limit in own.items()}
    world = stage(agents, team={"limits": limits}, workers=2, orchestrators=random.randint(1, 2), seed=seed)
    crowds = {key: Crowd(world, lambda it, key=key: key in it.request.step_id.partition("-")[0]) for key in limits}

    def order():
        last = {"seconds": random.random() / 5, "spend": {"tokens": 1}}
        return [{"transient": random.choice([None, 0.3])}, last] if random.random() < 0.1 else last

    def fan_out(number):
        keys = random.sample("abc", random.randint(0, 3))
        options = {"max_parallel": random.randint(1, 9), "priority": random.randint(0, 1), "keys": keys, "wait_for": []}
        return each(f"_{''.join(keys)}-{number}", random.choice("xy"), [order() for _ in range(6)], **options)

    for run_id in "pqr":
        budget = random.choice([{}, {"concurrency": 2}, {"tokens": 100}])
        world.submit({"budget": budget, "steps": [fan_out(number) for number in range(3)]}, run_id)
        world.wait(random.random() / 2)
    for run_id in "pq":
        world.finish(run_id)
        assert all(crowd.most <= limits[key]["concurrency"] for key, crowd in crowds.items())
    world.check()
    assert set(world.outcomes.values()) == {"COMPLETED"} and len(world.receipts) < 54 * 25
