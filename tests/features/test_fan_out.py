import pytest

from tests.features.support import Crowd, alone, blocked, counts, each, reaches, states, step

GOOD, BAD = {"say": "good"}, {"fail": "it broke"}


def group(items, **options):
    steps = [step("make", "work", "{{ item }}"), step("wrap", "echo", "<{{ steps.make.output }}>")]
    return {"id": "all", "for_each": items, "steps": steps, **options}


def test_the_join_is_in_the_order_of_the_items_not_of_their_ends(stage):
    world = stage()
    world.submit([each("all", "work", [{"seconds": 3 - n, "say": n} for n in range(3)])])
    assert (world.finish(), world.output()) == ("COMPLETED", [0, 1, 2])
    world.check()


@pytest.mark.parametrize("shape", [each("all", "work", []), group([])])
def test_an_empty_list_gives_an_empty_list_that_is_not_verified(stage, shape):
    world = stage()
    world.submit([shape, step("next", given="{{ steps.all.output }}")])
    assert (world.finish(), world.output(), states(world, "all")) == ("COMPLETED", [], ["DONE"])
    world.check()


def test_a_skipped_fan_out_gives_null_and_a_skipped_last_step_a_null_item(stage):
    world = stage()
    inner = [step("big", given="{{ item }}", when="{{ item > 1 }}")]
    steps = [each("none", "echo", [1], when=False), {"id": "some", "for_each": [1, 2], "steps": inner}]
    world.submit({"steps": steps, "output": ["{{ steps.none.output }}", "{{ steps.some.output }}"]})
    assert (world.finish(), world.output()) == ("COMPLETED", [None, [None, 2]])
    world.check()


@pytest.mark.parametrize("shape", [lambda *a, **k: each("all", "work", *a, **k), group])
def test_max_parallel_holds_across_workers_and_is_reached(stage, shape):
    world = stage(workers=3, orchestrators=2)
    crowd = Crowd(world)
    world.submit([shape([{"seconds": 0.3}] * 20, max_parallel=3)])
    assert (world.finish(), crowd.most, len(world.output())) == ("COMPLETED", 3, 20)
    world.check()


@pytest.mark.parametrize(("shape", "good"), [(lambda *a, **k: each("all", "work", *a, **k), "good"), (group, "<good>")])
def test_tolerated_failures_are_null_and_keep_their_error(stage, shape, good):
    world = stage()
    world.submit([shape([GOOD, BAD, GOOD, BAD], tolerate="50%")])
    assert (world.finish(), world.output()) == ("COMPLETED", [good, None, good, None])
    assert (world.step("all[1]").state, world.step("all[1]").error) == ("SKIPPED", "it broke")
    assert counts(world, "all[1].wrap") == [0]
    world.check()


def test_one_failure_too_many_takes_the_route_of_on_failure(stage):
    items = [BAD, BAD | {"seconds": 1}, GOOD | {"seconds": 5}, GOOD]
    world = stage()
    for route in ("abort_plan", "continue", "ask_commander"):
        world.submit([each("all", "work", items, tolerate=0.25, on_failure=route), step("next")], route)
    assert world.finish("abort_plan") == "FAILED"
    assert world.step("all[2]", "abort_plan").state == "CANCELLED"
    assert world.finish("continue") == "COMPLETED"
    skipped = world.step("all", "continue")
    assert (skipped.state, skipped.output) == ("SKIPPED", None) and "more items failed" in skipped.error
    assert list(blocked(world, "ask_commander")) == ["all[1]:1"]
    world.answer("all[1]", "skip", "ask_commander")
    assert (world.finish("ask_commander"), world.output("all", "ask_commander")[1:]) == (
        "COMPLETED",
        [None, "good", "good"],
    )
    world.check()


def test_with_continue_and_no_tolerate_any_number_may_fail(stage):
    world = stage()
    world.submit([each("all", "work", [BAD, BAD], on_failure="continue")])
    assert (world.finish(), world.output()) == ("COMPLETED", [None, None])
    world.check()


def test_two_failures_in_one_item_count_once(stage):
    world = stage()
    inner = [alone("a", "work", "{{ item }}"), alone("b", "work", "{{ item }}"), step("c", wait_for=["a", "b"])]
    world.submit([{"id": "all", "for_each": [BAD, GOOD], "steps": inner, "tolerate": 0.5, "on_failure": "abort_plan"}])
    assert (world.finish(), world.output(), world.step("all").failed_items) == ("COMPLETED", [None, 1], 1)
    world.check()


def test_an_optional_step_of_an_item_does_not_fail_it(stage):
    world = stage()
    inner = [step("a", "work", BAD, on_failure="continue"), step("b", given="{{ steps.a.error }}")]
    world.submit([{"id": "all", "for_each": [1], "steps": inner, "tolerate": 0}])
    assert (world.finish(), world.output()) == ("COMPLETED", ["it broke"])
    world.check()


def test_an_item_that_waits_or_fails_holds_up_no_other_even_one_at_a_time(stage):
    world = stage()
    inner = [step("ok", "user", when="{{ index == 0 }}"), step("make", "work", "{{ item }}"), step("wrap")]
    world.submit([{"id": "all", "for_each": [GOOD, BAD, GOOD], "steps": inner, "max_parallel": 1}])
    assert list(blocked(world)) == ["all[0].ok", "all[1].make:1"]
    assert states(world, "all[2]") == ["DONE"]
    world.answer("all[0].ok", "approve")
    reaches(world, "all[0]", "DONE")
    world.answer("all[1].make", "skip")
    assert world.finish() == "COMPLETED"
    world.check()


def test_a_fan_out_is_verified_only_if_every_item_is(stage):
    world = stage()
    checked = {"accept": [{"expect": "{{ output > 0 }}"}], "tolerate": 0.5}
    world.submit([each("all", "echo", [1, 2], **checked), each("some", "echo", [1, 0], **checked)])
    assert (world.finish(), world.output()) == ("COMPLETED", [1, None])
    assert states(world, "all", "some") == ["VERIFIED", "DONE"]
    world.check()


def test_nested_fan_outs_over_several_pages_keep_both_limits(stage):
    world = stage(limits={"PAGE_STEPS": 2})
    crowd, first = Crowd(world), Crowd(world, lambda it: it.request.step_id.startswith("all[0]"))
    row = [{"seconds": 0.2, "say": n} for n in range(5)]
    inner = [each("row", "work", "{{ item }}", max_parallel=2)]
    world.submit([{"id": "all", "for_each": [row] * 3, "steps": inner, "max_parallel": 3}])
    assert (world.finish(), world.output()) == ("COMPLETED", [[0, 1, 2, 3, 4]] * 3)
    assert (crowd.most, first.most) == (3, 2)
    world.check()
