"""A result that a new plan version keeps still has to pass."""

from waybill.core.commands import Replan

from tests.scenarios.agents import slow, step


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
