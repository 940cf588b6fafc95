import pytest
from waybill.contracts.errors import Conflict, Refused

from tests.features.support import alone, blocked, counts, each, order, reaches, replan, states, step

LONG = {"seconds": 5, "say": "long"}


def chain(first=1, middle="{{ steps.a.output }}", **options):
    return [step("a", given=first), step("b", given=middle, **options), step("c", given=["{{ steps.b.output }}"])]


def finished(world, plan, **inputs):
    world.submit(plan, **inputs)
    world.finish()
    return world


def test_only_what_a_change_affects_runs_again(stage):
    world = finished(stage(), [*chain(), alone("apart")])
    replan(world, [*chain(middle=2), alone("apart")])
    assert (world.finish(), world.output("c"), world.run().version) == ("COMPLETED", [2], 2)
    assert counts(world, "a", "b", "c", "apart") == [1, 2, 2, 1]
    world.check()


def test_a_step_whose_input_comes_out_the_same_keeps_its_result(stage):
    world = finished(stage(), chain(1, "{{ steps.a.output > 0 }}"))
    replan(world, chain(2, "{{ steps.a.output > 0 }}"))
    assert (world.finish(), world.output(), counts(world, *"abc")) == ("COMPLETED", [True], [2, 1, 1])
    world.check()


def test_a_step_that_merely_follows_one_that_ran_again_runs_again(stage):
    world = finished(stage(), [step("edit"), step("test"), step("report")])
    replan(world, [step("edit", given=2), step("test"), step("report")])
    assert (world.finish(), counts(world, "edit", "test", "report")) == ("COMPLETED", [2, 2, 2])
    world.check()


def test_going_back_to_an_earlier_plan_does_not_mix_two_versions_results(stage):
    world = finished(stage(), [step("edit"), step("test")])
    for given in (2, 1):
        replan(world, [step("edit", given=given), step("test")])
        world.finish()
    assert order(world) == ["edit", "test"] * 3
    world.check()


def test_a_changed_input_reaches_only_the_steps_that_read_it(stage):
    plan = {"inputs": {"x": {}, "y": {}}, "steps": [alone(name, given=f"{{{{ inputs.{name} }}}}") for name in "xy"]}
    world = finished(stage(), plan, x="1", y="1")
    replan(world, y="2")
    assert (world.finish(), world.output(), counts(world, "x", "y")) == ("COMPLETED", "2", [1, 2])
    world.check()


def test_a_new_check_runs_on_the_kept_result_and_a_passed_one_is_not_paid_for_twice(stage):
    async def judge(data, ctx):
        return {"pass": True}

    world = finished(stage({"judge": judge}), chain(accept=[{"agent": "judge"}]))
    replan(world, chain(accept=[{"agent": "judge"}, {"expect": "{{ output == 1 }}"}]))
    assert (world.finish(), states(world, "b"), order(world)) == ("COMPLETED", ["VERIFIED"], ["a", "b", "b:1", "c"])
    replan(world, chain(accept=[{"expect": "{{ output == 2 }}"}], on_failure="abort_plan"), confirmed=True)
    assert (world.finish(), counts(world, "b")) == ("FAILED", [1])
    world.check()


def test_a_retry_does_the_work_again_when_a_kept_result_failed_its_check(stage):
    drafts = [{"say": "old"}, {"say": "new"}]
    world = finished(stage(), [step("a", "work", drafts)])
    replan(world, [step("a", "work", drafts, accept=[{"expect": "{{ output == 'new' }}"}], on_failure="abort_plan")])
    assert world.finish() == "FAILED"
    replan(world)
    assert (world.finish(), world.output()) == ("COMPLETED", "new")
    world.check()


def test_a_running_step_is_untouched_unless_it_changes(stage):
    world = stage()
    world.submit([alone("same", "work", LONG), alone("other", "work", LONG)])
    reaches(world, "other", "WORKING")
    replan(world, [alone("same", "work", LONG, max_attempts=9), alone("other", "work", {"say": "new"})])
    assert (world.finish(), world.output("same"), world.output("other")) == ("COMPLETED", "long", "new")
    assert [it.ending for name in ("same", "other") for it in world.ran(name)] == ["done", "stopped", "done"]
    world.check()


def test_an_old_versions_late_result_is_never_taken_but_its_cost_counts(stage):
    world = stage()
    world.submit([step("a", "work", {"say": "old", "spend": {"tokens": 5}}), step("b", given="{{ steps.a.output }}")])
    with world.trap("step.done", step="a") as late:
        world.until(lambda: late)
    replan(world, [step("a", "work", {"say": "new", "seconds": 1}), step("b", given="{{ steps.a.output }}")])
    reaches(world, "a", "WORKING")
    world.deliver(*late)
    assert (world.finish(), world.output(), world.step().usage) == ("COMPLETED", "new", {"tokens": 5})
    assert "late" in world.story("a")
    world.check()


def test_a_request_of_the_old_version_that_is_still_in_the_mailbox_never_starts(stage):
    world = stage(workers=0)
    world.submit([step("a", given="old")])
    replan(world, [step("a", given="new")])
    world.add_worker()
    assert (world.finish(), world.output(), counts(world, "a")) == ("COMPLETED", "new", [1])
    world.check()


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize(
    ("items", "new"), [([1, 2, 3, 4, 5], [4, 5]), ([1, 3], []), ([3, 9, 1, 2], [9]), ([], [])], ids=str
)
def test_a_list_that_grows_shrinks_or_moves_runs_only_its_new_items(stage, grouped, items, new):
    doer = {"steps": [step("do", given="{{ item }}")]} if grouped else {"agent": "echo"}
    world = finished(stage(limits={"PAGE_STEPS": 2}), [{"id": "all", "for_each": [1, 2, 3], **doer}])
    replan(world, [{"id": "all", "for_each": items, **doer}])
    assert (world.finish(), world.output()) == ("COMPLETED", items)
    assert [it.output["data"] for it in world.executions[3:]] == new
    world.check()


def test_a_step_of_an_item_never_takes_the_result_that_followed_another_item(stage):
    async def tester(data, ctx):
        return ctx.step_id

    def plan(items):
        return [{"id": "all", "for_each": items, "steps": [step("edit", given="{{ item }}"), step("test", "tester")]}]

    world = finished(stage({"tester": tester}), plan(["x", "y"]))
    replan(world, plan(["y"]))
    assert (world.finish(), world.output(), len(world.executions)) == ("COMPLETED", ["all[1].test"], 4)
    world.check()


def test_an_item_that_changes_where_its_input_does_not_look_keeps_its_result(stage):
    world = finished(stage(), [each("all", "echo", [{"path": "a", "seen": 1}], input="{{ item.path }}")])
    replan(world, [each("all", "echo", [{"path": "a", "seen": 2}], input="{{ item.path }}")])
    assert (world.finish(), world.output(), len(world.executions)) == ("COMPLETED", ["a"], 1)
    world.check()


def test_a_fan_out_that_changes_while_it_runs_keeps_its_finished_items(stage):
    world = stage(limits={"PAGE_STEPS": 2})
    items = [{"say": 0}, {"say": 1}, LONG, {"say": 3}, {"say": 4}]
    world.submit([each("all", "work", items)])
    world.wait(1)
    replan(world, [each("all", "work", [*items, {"say": 5}])])
    assert (world.finish(), world.output()) == ("COMPLETED", [0, 1, "long", 3, 4, 5])
    assert counts(world, *(f"all[{n}]" for n in range(6))) == [1, 1, 2, 1, 1, 1]
    world.check()


def test_a_removed_step_is_superseded_and_finds_its_result_when_it_returns(stage):
    world = stage()
    gone = [alone("done"), alone("busy", "work", LONG), each("all", "work", [{}, LONG], wait_for=[])]
    world.submit([alone("stays"), *gone])
    world.wait(1)
    replan(world, [alone("stays")])
    assert (world.finish(), states(world, "done", "busy", "all", "all[1]")) == ("COMPLETED", ["SUPERSEDED"] * 4)
    replan(world, [alone("stays"), *gone], confirmed=True)
    assert (world.finish(), counts(world, "stays", "done", "busy", "all[0]", "all[1]")) == (
        "COMPLETED",
        [1, 1, 2, 1, 2],
    )
    world.check()


def test_a_step_that_no_longer_waits_for_another_starts(stage):
    world = stage()
    world.submit([step("a", "work", LONG), step("b")])
    replan(world, [step("a", "work", LONG), alone("b")])
    reaches(world, "b", "DONE")
    assert world.step("a").state != "DONE"
    world.check()


def test_a_second_replan_at_once(stage):
    world = stage(limits={"PAGE_STEPS": 2})
    world.submit([each("all", "echo", [1, 2, 3, 4, 5]), step("next", "work", LONG)])
    reaches(world, "next", "WORKING")
    replan(world, [each("all", "echo", [6]), step("next", "work", LONG)])
    with pytest.raises(Conflict, match="at plan version 2"):
        replan(world, [step("x")], version=1)
    replan(world, [step("x")])
    replan(world, [each("all", "echo", [5, 7]), step("next", given="{{ steps.all.output }}")])
    assert (world.finish(), world.output(), world.run().version) == ("COMPLETED", [5, 7], 4)
    assert [it.output["data"] for it in world.executions if "all" in it.task_id] == [1, 2, 3, 4, 5, 7]
    world.check()


@pytest.mark.parametrize("after", [[each("all", "echo", [6]), step("next")], [step("next")]])
def test_a_cancel_during_a_replan(stage, after):
    world = finished(stage(limits={"PAGE_STEPS": 2}), [each("all", "echo", [1, 2, 3, 4, 5]), step("next")])
    replan(world, [*after, step("last", given=2)])
    world.cancel()
    assert (world.finish(), counts(world, "last")) == ("CANCELLED", [0])
    replan(world)
    assert (world.finish(), world.output()) == ("COMPLETED", 2)
    world.check()


@pytest.mark.parametrize("before", [{"serial": True}, {"budget": {"steps": 1}}])
def test_a_limit_that_the_new_version_drops_frees_those_that_wait(stage, before):
    world = stage()
    steps = [alone("a", "work", LONG), alone("b")]
    world.submit({"steps": steps, **before})
    world.wait(1)
    replan(world, steps, confirmed=True)
    reaches(world, "b", "DONE")
    assert (states(world, "a"), world.finish()) == (["WORKING"], "COMPLETED")
    world.check()


def test_a_persons_answer_is_kept_unless_what_came_before_it_ran_again(stage):
    def plan(first, last):
        return [step("a", given=first), step("ok", "user", "Ship {{ steps.a.output > 0 }}?"), step("b", given=last)]

    world = stage()
    world.submit(plan(1, 1))
    blocked(world)
    world.answer("ok", "approve")
    replan(world, plan(1, 2))
    assert (world.finish(), world.output()) == ("COMPLETED", 2)
    replan(world, plan(2, 2))
    assert list(blocked(world)) == ["ok"]
    world.answer("ok", "approve")
    world.check()


GUARDED = {
    "goal": "ship",
    "budget": {"tokens": 9},
    "steps": [step("ok", "user"), step("a", accept=[{"expect": "{{ true }}"}])],
}


@pytest.mark.parametrize(
    ("change", "concern"),
    [
        ({"goal": "sell"}, "the goal changes"),
        ({"budget": {"tokens": 10}}, "tokens budget of the plan rises"),
        ({"steps": [*GUARDED["steps"], step("b", "work", {})]}, "'work' gets work for the first time"),
        ({"steps": [*GUARDED["steps"], step("b", requires=["edit"])]}, "requires the capability 'edit'"),
        ({"steps": GUARDED["steps"][1:]}, "step ok asked a person"),
        ({"steps": [step("ok", "user"), GUARDED["steps"][1] | {"wait_for": []}]}, "step ok asked a person"),
        (
            {"steps": [step("ok", "user", form={"a": {}}, fallback="skip"), GUARDED["steps"][1]]},
            "step ok asked a person",
        ),
        ({"steps": [step("ok", "user"), step("a")]}, "loses or changes a check"),
    ],
)
def test_a_change_of_goal_or_permissions_needs_confirming(stage, change, concern):
    world = stage()
    world.submit(GUARDED)
    written = len(world.receipts)
    with pytest.raises(Refused, match=concern):
        replan(world, GUARDED | change)
    assert len(world.receipts) == written
    replan(world, GUARDED | change, confirmed=True)
    assert world.run().version == 2
    world.cancel()
    world.check()
