import pytest
from waybill.contracts.errors import Conflict, Refused

from tests.features.support import Crowd, alone, blocked, counts, each, reaches, set_budget, states, step, work


def costing(amount, unit="cost_usd", **more):
    return {"spend": {unit: amount}, **more}


def test_a_budget_of_one_runs_three_of_ten_steps_that_each_cost_their_cap(stage):
    world = stage(workers=3, orchestrators=2)
    steps = [alone(f"s{n}", "work", costing(0.3, seconds=1), budget={"cost_usd": 0.3}) for n in range(10)]
    world.submit({"budget": {"cost_usd": 1}, "steps": steps})
    (question,) = blocked(world).values()
    assert (len(world.executions), world.step().usage) == (3, {"cost_usd": 0.9})
    assert "cost_usd budget of the run is exhausted: 0.9 of 1" in question["text"]
    set_budget(world, cost_usd=3)
    assert (world.finish(), len(world.executions), world.step().usage) == ("COMPLETED", 10, {"cost_usd": 3})
    world.check()


@pytest.mark.parametrize("unit", ["cost_usd", "tokens", "calls", "steps"])
def test_each_unit_runs_out_and_the_run_goes_on_when_it_is_raised(stage, unit):
    world = stage()
    order = {} if unit == "steps" else costing(1, unit)
    world.submit({"budget": {unit: 2}, "steps": [step(name, "work", order) for name in "abc"]})
    assert blocked(world)[":1"]["options"] == [f"raise {unit}=LIMIT", "abort"]
    assert states(world, *"abc") == ["DONE", "DONE", "PENDING"] and "to be raised" in world.step("c").reason
    for wrong in ("raise", "raise money=3", f"raise {unit}=-1"):
        with pytest.raises(Refused):
            world.answer("", wrong)
    world.answer("", f"raise {unit}=2")
    assert list(blocked(world)) == [":2"]
    world.answer("", f"raise {unit}=3")
    assert (world.finish(), counts(world, *"abc")) == ("COMPLETED", [1, 1, 1])
    with pytest.raises(Conflict, match="has ended"):
        set_budget(world, tokens=9)
    world.check()


def test_the_deadline_stops_a_step_at_no_cost_in_attempts(stage):
    world = stage()
    steps = [step("a", "work", {"seconds": 3}), step("b", "work", {"seconds": 3}, max_attempts=1)]
    world.submit({"budget": {"timeout": "5s"}, "steps": steps})
    assert "timeout budget" in blocked(world)[":1"]["text"]
    assert [each.ending for each in world.ran("b")] == ["timeout"]
    world.sleep(3600)
    set_budget(world, timeout="10s")
    assert (world.finish(), counts(world, "a", "b")) == ("COMPLETED", [1, 2])
    world.check()


def test_the_deadline_passes_while_no_worker_serves_the_step(stage):
    world = stage(workers=0)
    world.submit({"budget": {"timeout": "5s"}, "steps": [step("a")]})
    assert "timeout budget" in blocked(world)[":1"]["text"]
    world.add_worker()
    world.answer("", "abort")
    assert (world.finish(), counts(world, "a")) == ("FAILED", [0])
    world.check()


@pytest.mark.parametrize("visibly", [True, False])
def test_a_sleeping_machine_uses_up_no_time(stage, visibly):
    world = stage()
    steps = [alone("a", "work", {"seconds": 3}), alone("b", "work", {"seconds": 4}), step("c", "work", {"seconds": 3})]
    world.submit({"budget": {"timeout": "10s"}, "steps": steps})
    reaches(world, "a", "WORKING")
    world.sleep(3600, visibly=visibly)
    assert (world.finish(), counts(world, *"abc")) == ("COMPLETED", [1, 1, 1])
    assert 5 < world.ran("c")[0].request.body.timeout_seconds < 7
    world.check()


def test_concurrency_is_shared_down_the_tree_and_a_waiting_parent_gives_its_share_up(stage):
    async def boss(data, ctx):
        return await ctx.delegate_all([("work", {"seconds": 0.5})] * 4)

    world = stage({"boss": boss}, workers=2)
    crowd, first = Crowd(world), Crowd(world, lambda it: it.request.step_id.startswith("a"))
    world.submit(
        {"budget": {"concurrency": 3}, "steps": [alone("a", "boss", budget={"concurrency": 1}), alone("b", "boss")]}
    )
    assert (world.finish(), crowd.most, first.most) == ("COMPLETED", 3, 1)
    world.check()


def test_default_shares_do_not_make_the_plan_serial_and_never_add_up_to_more_than_there_is(stage):
    world = stage()
    crowd = Crowd(world)
    world.submit({"budget": {"cost_usd": 1}, "steps": [each("all", "work", [costing(0.05, seconds=1)] * 12)]})
    assert (world.finish(), crowd.most) == ("COMPLETED", 12)
    assert sum(each.request.body.allowance["cost_usd"] for each in world.executions) <= 1
    world.check()


def test_a_step_that_outgrows_its_share_takes_more_while_there_is_room(stage):
    async def hungry(data, ctx):
        for _ in range(9):
            ctx.usage(tokens=10)
            await ctx.sleep(0.1)

    world = stage({"hungry": hungry})
    world.submit({"budget": {"tokens": 100}, "steps": [alone("a", "hungry"), alone("b"), alone("c")]})
    assert (world.finish(), counts(world, "a"), world.step().usage) == ("COMPLETED", [1], {"tokens": 90})
    world.check()


def test_an_inner_budget_runs_out_alone_and_the_outer_one_pays_too(stage):
    world = stage()
    inner = each("all", "work", [costing(10, "tokens")] * 3, budget={"tokens": 20}, max_parallel=1)
    world.submit({"budget": {"tokens": 100}, "steps": [inner, alone("other", "work", costing(5, "tokens", seconds=2))]})
    assert list(blocked(world)) == ["all:1"]
    assert (states(world, "other", "all[2]"), world.step().usage) == (["DONE", "PENDING"], {"tokens": 25})
    set_budget(world, "all", tokens=30)
    assert (world.finish(), world.step().usage) == ("COMPLETED", {"tokens": 35})
    world.check()


def test_one_items_exhausted_budget_holds_up_no_other_and_may_be_tolerated(stage):
    world = stage()
    items = [costing(1, "calls", transient=None), costing(1, "calls")]
    world.submit([each("all", "work", items, item_budget={"calls": 2}, max_attempts=9, retry_delay=0.1, tolerate=0.5)])
    assert (list(blocked(world)), counts(world, "all[0]", "all[1]")) == (["all[0]:1"], [2, 1])
    world.answer("all[0]", "abort")
    assert (world.finish(), world.output()) == ("COMPLETED", [None, "ok"])
    world.check()


def test_a_steps_own_budget_may_be_larger_than_the_runs_whole(stage):
    world = stage()
    world.submit({"budget": {"tokens": 10}, "steps": [step("a", "work", costing(5, "tokens"), budget={"tokens": 50})]})
    assert counts(world, "a") == [0] and "needs 50" in blocked(world)[":1"]["text"]
    set_budget(world, "a", tokens=10)
    assert world.finish() == "COMPLETED"
    world.check()


@pytest.mark.parametrize("where", ["plan", "step"])
@pytest.mark.parametrize(("answer", "outcome"), [("abort", "FAILED"), ("raise tokens=50", "COMPLETED")])
def test_overspending_is_never_success_and_its_work_is_kept(stage, where, answer, outcome):
    world = stage()
    budget = {"budget": {"tokens": 10}}
    only = step("a", "work", costing(50, "tokens"))
    world.submit({"steps": [only], **budget} if where == "plan" else [only | budget])
    (asked,) = blocked(world)
    world.answer(asked, answer)
    assert (world.finish(), counts(world, "a")) == (outcome, [1])
    world.check()


def test_silence_about_a_budget_fails_the_run(stage):
    world = stage()
    world.submit({"budget": {"steps": 1}, "steps": [step("a"), step("b")]})
    blocked(world)
    world.sleep(8 * 86400)
    assert (world.finish(), states(world, "a", "b")) == ("FAILED", ["DONE", "CANCELLED"])
    assert "budget of the run is exhausted" in world.step().error
    world.check()


def test_an_agent_that_spends_without_end_is_stopped(stage):
    async def runaway(data, ctx):
        while True:
            ctx.usage(tokens=10)
            await ctx.sleep(0.1)

    world = stage({"runaway": runaway})
    world.submit({"budget": {"tokens": 100}, "steps": [step("a", "runaway")]})
    blocked(world)
    assert world.step().usage == {"tokens": 120}
    world.cancel()
    world.check()


def test_an_agent_that_reserves_never_overspends_and_resumes_from_its_checkpoint(stage):
    async def careful(data, ctx):
        for done in range(await ctx.restore(0), 10):
            await ctx.reserve(tokens=30)
            ctx.usage(tokens=30)
            await ctx.checkpoint(done + 1)

    world = stage({"careful": careful})
    world.submit({"budget": {"tokens": 100}, "steps": [alone(name, "careful", max_attempts=1) for name in "ab"]})
    blocked(world)
    assert world.step().usage == {"tokens": 90}
    set_budget(world, tokens=600)
    assert (world.finish(), world.step().usage) == ("COMPLETED", {"tokens": 600})
    world.check()


def test_a_lost_attempt_is_charged_its_reservation_until_its_usage_arrives(stage):
    world = stage()
    world.submit([step("a", "work", costing(30, "tokens", seconds=20), budget={"tokens": 100})])
    reaches(world, "a", "WORKING")
    world.workers[0].cut()
    world.add_worker()
    assert (list(blocked(world)), world.step().usage) == (["a:1"], {"tokens": 100})
    world.workers[0].reconnect()
    assert (world.finish(), world.step().usage) == ("COMPLETED", {"tokens": 60})
    world.check()


def test_running_totals_count_once_and_a_failed_attempt_counts_too(stage):
    async def tool(data, ctx):
        if ctx.attempt == 1:
            return await work({"spend": {"tokens": 40}, "transient": None}, ctx)
        for total in {2: [100], 3: [250, 250], 4: [300]}[ctx.attempt]:
            await ctx.usage_total("session", tokens=total)
        return [await ctx.ask("Go on?"), await ctx.ask("And on?")]

    world = stage({"tool": tool})
    world.delays = lambda message: (0.002, 0.05)  # every message arrives twice
    world.submit({"budget": {"tokens": 1000}, "steps": [step("a", "tool")]})
    for _ in range(2):
        blocked(world)
        world.answer("a", "yes")
    assert (world.finish(), world.step().usage) == ("COMPLETED", {"tokens": 340})
    world.check()


@pytest.mark.parametrize(("way", "limit"), [("delegate", "delegation is 8 deep"), ("handoff", "handed off 8 times")])
def test_two_agents_that_always_pass_the_work_back_stop_at_a_named_limit(stage, way, limit):
    def passing_to(other):
        async def agent(data, ctx):
            return await getattr(ctx, way)(other, data)

        return agent

    world = stage({"ping": passing_to("pong"), "pong": passing_to("ping")})
    world.submit([step("a", "ping", on_failure="abort_plan")])
    assert world.finish() == "FAILED" and limit in world.step().error
    world.submit({"budget": {"steps": 3}, "steps": [step("a", "ping", on_failure="continue")]}, "tight")
    if way == "delegate":
        assert "steps budget" in blocked(world, "tight")[":1"]["text"]
        world.cancel("tight")
    world.check()
