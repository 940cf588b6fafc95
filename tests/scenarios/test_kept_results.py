"""A result that a new plan version keeps still has to pass."""

from waybill.contracts.plan import Plan
from waybill.core.commands import Replan
from waybill.core.graph import compile_plan

from tests.scenarios.agents import running, slow, step


def test_a_kept_result_that_fails_its_check_is_worked_on_again(stage):
    world = stage({"slow": slow})
    world.submit([step("a", "slow", 0, accept=[{"agent": "user"}], max_rounds=2)])
    world.question("a")
    world.cancel()
    world.finish()
    world.command(Replan("r", world.graphs["r"], {}, 1))
    world.question("a")
    assert len(world.ran("a")) == 1
    world.answer("a", "deny too short")
    assert "attempt 2" in world.question("a")["text"]
    world.answer("a", "approve")
    assert (world.finish(), world.output()) == ("COMPLETED", "attempt 2")
    world.check()


def test_an_unsafe_step_that_a_replan_cuts_short_asks_even_if_it_is_now_called_repeatable(stage):
    world = stage({"slow": slow})
    world.submit([step("a", "slow", 5, repeatable=False)])
    running(world, "a")
    repeatable = compile_plan(Plan.model_validate({"steps": [step("a", "slow", 5)]}))
    world.command(Replan("r", repeatable, {}, 1, confirmed=True))
    assert "it had begun under an earlier plan version" in world.question("a")["text"]
    world.answer("a", "retry")
    assert (world.finish(), world.output()) == ("COMPLETED", "attempt 2")
