import pytest

from tests.features.support import Crowd, alone, blocked, counts, each, order, states, step

ENOUGH = [{"when": "{{ output == 'enough' }}", "reason": "nothing to do"}]


def test_low_confidence_goes_to_a_person(stage):
    world = stage()
    inner = [
        step("guess", given="{{ item }}"),
        step("ask", "user", when="{{ steps.guess.output.sure < 0.8 }}", form={"label": {"choices": ["bug", "idea"]}}),
        step("label", given="{{ (steps.ask.output or steps.guess.output).label }}"),
    ]
    guesses = [{"label": "bug", "sure": 0.9}, {"label": "bug", "sure": 0.4}]
    world.submit([{"id": "all", "for_each": guesses, "steps": inner}])
    assert list(blocked(world)) == ["all[1].ask"]
    world.answer("all[1].ask", "idea")
    assert (world.finish(), world.output()) == ("COMPLETED", ["bug", "idea"])
    world.check()


def test_branches_join_though_one_was_skipped(stage):
    world = stage()
    left = step("left", when="{{ steps.pick.output == 'left' }}")
    right = step("right", when="{{ steps.pick.output == 'right' }}", wait_for=[])
    join = step("join", given=["{{ steps.left.state }}", "{{ steps.left.output }}", "{{ steps.right.output }}"])
    world.submit([step("pick", given="right"), left, right, join])
    assert (world.finish(), world.output(), counts(world, "left")) == ("COMPLETED", ["SKIPPED", None, 1], [0])
    world.check()


def test_text_is_no_condition(stage):
    world = stage()
    world.submit([step("a", given="false"), step("b", when="{{ steps.a.output }}", on_failure="abort_plan")])
    assert (world.finish(), counts(world, "b")) == ("FAILED", [0])
    assert "`when` gave the text 'false'" in world.step().error
    world.check()


def test_a_stop_condition_ends_the_run_with_its_reason_and_output(stage):
    world = stage()
    first = alone("a", "work", {"seconds": 1, "say": "enough"}, stop=ENOUGH)
    world.submit([alone("slow", "work", {"seconds": 99}), alone("ask", "user"), first, step("later")])
    assert (world.finish(), world.output()) == ("COMPLETED", "enough")
    assert world.step().reason == world.step("later").reason == "stopped by a: nothing to do"
    assert states(world, "a", "slow", "ask", "later") == ["DONE", "CANCELLED", "CANCELLED", "CANCELLED"]
    assert counts(world, "later") == [0]
    world.check()


def test_a_stop_condition_that_is_not_met_changes_nothing(stage):
    world = stage()
    world.submit([step("a", stop=ENOUGH), step("later", given=2)])
    assert (world.finish(), world.output(), world.step().reason) == ("COMPLETED", 2, None)
    world.check()


def test_the_first_condition_that_is_met_names_the_reason_and_may_fail_the_run(stage):
    world = stage()
    stops = [
        *ENOUGH,
        {"when": "{{ true }}", "reason": "too risky", "fail": True},
        {"when": "{{ true }}", "reason": "x"},
    ]
    world.submit([step("a", stop=stops)])
    assert (world.finish(), world.step().error) == ("FAILED", "stopped by a: too risky")
    world.check()


def test_an_output_that_fails_its_check_stops_nothing(stage):
    world = stage()
    world.submit(
        [step("a", given="enough", stop=ENOUGH, accept=[{"expect": "{{ false }}"}], on_failure="continue"), step("b")]
    )
    assert (world.finish(), counts(world, "b")) == ("COMPLETED", [1])
    world.check()


@pytest.mark.parametrize("grouped", [False, True])
def test_one_item_stops_a_search(stage, grouped):
    world = stage()
    items = [{"seconds": 1, "say": "enough" if n == 2 else "no"} for n in range(8)]
    doer = {"steps": [step("try", "work", "{{ item }}")]} if grouped else {"agent": "work"}
    world.submit([{"id": "all", "for_each": items, "max_parallel": 1, "stop": ENOUGH, **doer}])
    assert (world.finish(), world.output(), len(world.executions)) == ("COMPLETED", "enough", 3)
    assert world.step().reason == "stopped by all[2]: nothing to do"
    world.check()


def test_a_stop_cannot_turn_overspending_into_success(stage):
    world = stage()
    first = step("a", "work", {"spend": {"tokens": 50}, "say": "enough"}, stop=ENOUGH)
    world.submit({"budget": {"tokens": 10}, "steps": [first, step("b")]})
    assert "tokens budget" in blocked(world)[":1"]["text"]
    world.answer("", "raise tokens=50")
    assert (world.finish(), world.output(), counts(world, "b")) == ("COMPLETED", "enough", [0])
    assert world.step().reason == "stopped by a: nothing to do"
    world.check()


def test_a_serial_plan_runs_one_attempt_at_a_time_in_the_order_that_steps_became_ready(stage):
    async def judge(data, ctx):
        await ctx.sleep(0.2)
        return {"pass": True}

    async def boss(data, ctx):
        return await ctx.delegate_all([("work", {"seconds": 0.2})] * 2)

    world = stage({"judge": judge, "boss": boss}, workers=2)
    crowd = Crowd(world)
    slow = {"seconds": 0.2}
    steps = [alone("a", "work", slow, accept=[{"agent": "judge"}]), alone("b"), alone("c", "work", slow)]
    world.submit({"serial": True, "steps": [*steps, alone("d", "boss"), each("e", "work", [slow] * 2)]})
    assert (world.finish(), crowd.most) == ("COMPLETED", 1)
    assert order(world) == ["a", "b", "c", "d", "a:1", "d:1", "d:2", "d", "e[0]", "e[1]"]
    world.check()
