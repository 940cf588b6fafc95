import pytest
from waybill.contracts.errors import Conflict, NotFound

from tests.features.support import alone, blocked, counts, each, reaches, replan, set_budget, states, step

ONCE_BROKEN = [{"fail": "it broke"}, {"say": "mended"}]


async def counting(data, ctx):
    return ctx.attempt


async def booker(data, ctx):
    return await ctx.effect("room", lambda: ctx.outside.make("room"), compensate="unbooker")


async def unbooker(result, ctx):
    await ctx.sleep(1)
    ctx.outside.undo(result)


def test_a_failed_run_goes_on_from_its_failure(stage):
    world = stage()
    world.submit([step("a"), step("b", "work", ONCE_BROKEN, on_failure="abort_plan"), step("c")])
    assert world.finish() == "FAILED"
    replan(world)
    assert (world.finish(), world.step().error, counts(world, *"abc")) == ("COMPLETED", None, [1, 2, 1])
    world.check()


def test_a_failed_fan_out_keeps_its_finished_items(stage):
    world = stage()
    world.submit(
        [each("all", "work", [{}, [{"seconds": 1, "fail": "no"}, {}], {"seconds": 3}], on_failure="abort_plan")]
    )
    assert world.finish() == "FAILED"
    replan(world)
    assert (world.finish(), counts(world, "all[0]", "all[1]", "all[2]")) == ("COMPLETED", [1, 2, 2])
    world.check()


def test_a_cancelled_run_is_opened_again(stage):
    world = stage()
    world.submit([step("a"), step("b", "work", {"seconds": 2}), step("c")])
    reaches(world, "b", "WORKING")
    world.cancel()
    world.finish()
    replan(world)
    assert (world.finish(), counts(world, *"abc")) == ("COMPLETED", [1, 2, 1])
    world.check()


def test_a_stopped_run_stops_again_until_its_condition_or_its_result_changes(stage):
    world = stage({"counting": counting})
    world.submit([step("a", "counting", stop=[{"when": "{{ output == 1 }}", "reason": "early"}]), step("b")])
    world.finish()
    replan(world)
    assert (world.finish(), world.step().reason, counts(world, "a", "b")) == (
        "COMPLETED",
        "stopped by a: early",
        [1, 0],
    )
    replan(world, redo="a")
    assert (world.finish(), world.step().reason, counts(world, "a", "b")) == ("COMPLETED", None, [2, 1])
    world.check()


def test_what_a_compensation_undid_is_done_again(stage):
    world = stage({"booker": booker, "unbooker": unbooker})
    broken = [{"fail": "no"}, {"fail": "no"}, {}]
    world.submit([step("first"), step("book", "booker"), step("pay", "work", broken, on_failure="abort_plan")])
    world.until(lambda: world.step().stopping)
    with pytest.raises(Conflict, match="is stopping"):
        replan(world)
    for _ in range(2):
        assert (world.finish(), world.outside.standing) == ("FAILED", set())
        replan(world)
    assert (world.finish(), world.outside.standing, counts(world, "first", "book")) == ("COMPLETED", {"room"}, [1, 3])
    world.check()


def test_a_step_that_runs_again_does_not_repeat_its_effect(stage):
    world = stage({"booker": booker, "unbooker": unbooker})
    world.submit([step("book", "booker")])
    world.finish()
    replan(world, redo="book")
    assert (world.finish(), counts(world, "book"), world.outside.history) == ("COMPLETED", [2], [("made", "room")])
    world.check()


def test_from_a_step_runs_it_again_and_whatever_its_new_result_affects(stage):
    world = stage({"counting": counting})
    steps = [step("a"), step("b", "counting"), step("c", given="{{ steps.b.output }}"), alone("apart")]
    world.submit(steps)
    world.finish()
    replan(world, redo="b")
    assert (world.finish(), world.output("c"), counts(world, *"abc", "apart")) == ("COMPLETED", 2, [1, 2, 2, 1])
    replan(world, [*steps, step("more")])
    assert (world.finish(), counts(world, *"abc")) == ("COMPLETED", [1, 2, 2])
    with pytest.raises(NotFound):
        replan(world, redo="nothing")
    world.check()


@pytest.mark.parametrize(("redo", "output"), [("all[1].make", [1, 2]), ("all[1]", [1, 2]), ("all", [2, 2])])
def test_from_a_nested_step_leaves_the_other_items_alone(stage, redo, output):
    world = stage({"counting": counting})
    inner = [step("make", "counting"), step("show", given="{{ steps.make.output }}")]
    world.submit([{"id": "all", "for_each": ["x", "y"], "steps": inner}])
    world.finish()
    replan(world, redo=redo)
    assert (world.finish(), world.output(), counts(world, "all[0].make", "all[1].make")) == (
        "COMPLETED",
        output,
        output,
    )
    world.check()


def test_from_a_delegated_step_runs_it_again_and_its_parent_but_not_its_sibling(stage):
    async def boss(data, ctx):
        return await ctx.delegate_all([("echo", "x"), ("work", {})])

    world = stage({"boss": boss})
    world.submit([step("a", "boss")])
    world.finish()
    replan(world, redo="a:2")
    assert world.finish() == "COMPLETED"
    assert sorted(it.agent for it in world.executions if it.agent != "boss") == ["echo", "work", "work"]
    world.check()


def test_equal_tasks_and_equal_inputs_stay_separate_pieces_of_work(stage):
    async def sampler(data, ctx):
        return await ctx.delegate_all([("sample", None)] * 2)

    async def sample(data, ctx):
        return ctx.epoch

    def plan(items, given):
        return [each("all", "sample", items, input="an idea"), step("best", "sampler", given)]

    world = stage({"sampler": sampler, "sample": sample})
    world.submit(plan([1, 2], 1))
    world.finish()
    before = world.output("all")
    replan(world, plan([1, 2, 3], 2))
    world.finish()
    assert world.output("all")[:2] == before and len({*world.output("all"), *world.output("best")}) == 5
    world.check()


def test_an_answer_in_mid_step_is_kept_only_for_the_same_work(stage):
    async def asker(data, ctx):
        return await ctx.ask("Sure?")

    world = stage({"asker": asker})
    world.submit([each("all", "asker", ["x"])])
    blocked(world)
    world.answer("all[0]", "for x")
    world.finish()
    replan(world, [each("all", "asker", ["y", "x"])])
    assert list(blocked(world)) == ["all[0]:2"]
    world.answer("all[0]", "for y")
    assert (world.finish(), world.output()) == ("COMPLETED", ["for y", "for x"])
    world.check()


def test_from_a_tolerated_item(stage):
    world = stage()
    world.submit([each("all", "work", [{}, ONCE_BROKEN], tolerate=0.5)])
    assert (world.finish(), world.output()) == ("COMPLETED", ["ok", None])
    replan(world, redo="all[1]")
    assert (world.finish(), world.output(), counts(world, "all[0]")) == ("COMPLETED", ["ok", "mended"], [1])
    world.check()


def test_a_nested_step_is_not_redone_while_its_neighbours_work(stage):
    world = stage()
    world.submit([each("all", "work", [{}, {"seconds": 3}])])
    reaches(world, "all[0]", "DONE")
    with pytest.raises(Conflict, match="still open"):
        replan(world, redo="all[0]")
    world.check()


def test_a_retry_of_a_healthy_run_changes_nothing(stage):
    world = stage()
    world.submit([step("a", "work", {"seconds": 1})])
    replan(world)
    assert (world.finish(), world.run().version) == ("COMPLETED", 1)
    world.check()


def test_a_retry_gives_back_nothing_that_was_spent(stage):
    world = stage()
    world.submit({"budget": {"calls": 1}, "steps": [step(name, "work", {"spend": {"calls": 1}}) for name in "ab"]})
    blocked(world)
    world.answer("", "abort")
    world.finish()
    replan(world)
    assert (len(blocked(world)), states(world, "b")) == (1, ["PENDING"])
    set_budget(world, calls=2)
    assert (world.finish(), world.step().usage) == ("COMPLETED", {"calls": 2})
    world.check()


def test_a_step_that_is_unsafe_to_repeat_is_not_repeated_by_a_replan_alone(stage):
    def plan(items):
        return [each("all", "work", items, repeatable=False)]

    world = stage()
    world.submit(plan([{"seconds": 5}]))
    reaches(world, "all[0]", "WORKING")
    replan(world, plan([{"seconds": 5}, {}]))
    assert "not safe to repeat" in blocked(world)["all[0]:1"]["text"]
    assert counts(world, "all[0]", "all[1]") == [1, 1]
    world.answer("all[0]", "retry")
    assert (world.finish(), counts(world, "all[0]")) == ("COMPLETED", [2])
    world.check()
