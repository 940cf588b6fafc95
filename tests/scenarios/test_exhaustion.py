"""What an exhausted budget asks, and what it keeps."""

from waybill.contracts.plan import Plan
from waybill.core.commands import Replan, Submit
from waybill.core.graph import compile_plan

from tests.scenarios.agents import slow, step


def test_another_embedded_process_leaves_the_question_standing(stage):
    world = stage({"slow": slow}, workers=0, orchestrators=0)
    driver, _ = world.add_embedded(), world.add_embedded()
    world.submit({"budget": {"steps": 1}, "steps": [step("a", "slow", 0), step("b", "slow", 0)]}, through=driver)
    world.question(":1")
    world.wait(5)
    assert [name for name, each in world.steps().items() if each.role == "budget"] == [":1"]
    world.answer(":1", "raise steps=2")
    assert world.finish() == "COMPLETED"
    world.check()


def test_the_wait_for_one_budget_does_not_use_up_the_time_of_another(stage):
    world = stage({"slow": slow})
    world.submit({"budget": {"steps": 1, "timeout": 1}, "steps": [step("a", "slow", 0), step("b", "slow", 0)]})
    world.question(":1")
    before = world.run().seq
    world.wait(5)
    world.add_orchestrator()  # which looks at every line
    world.wait(5)
    assert world.run().seq == before
    world.answer(":1", "raise steps=2")
    assert world.finish() == "COMPLETED"
    world.check()


def test_work_that_was_cancelled_after_its_end_is_not_paid_for_again(stage):
    world = stage({"slow": slow})
    world.submit([step("a", "slow", 0, budget={"tokens": 5})])
    world.question("a:1")
    world.cancel()
    assert (world.finish(), world.step("a").state) == ("CANCELLED", "CANCELLED")
    world.command(Replan("r", world.graphs["r"], {}, 1))
    world.wait(5)
    assert (world.outcomes["r"], world.output(), len(world.ran("a"))) == ("COMPLETED", "attempt 1", 1)
    world.check()


def test_an_old_attempts_late_usage_does_not_erase_what_the_new_generation_spent(stage):
    async def spend(given, ctx):
        ctx.usage(tokens=given["tokens"])
        await ctx.sleep(given["seconds"])

    def plan(**given):
        return compile_plan(Plan(steps=[step("a", "spend", given, budget={"tokens": 100})]))

    world = stage({"spend": spend})
    world.command(Submit("r", plan(tokens=1, seconds=60), {}))
    world.until(lambda: world.ran("a"))
    world.wait(0.1)
    with world.trap("step.failed") as stopped:
        world.command(Replan("r", plan(tokens=30, seconds=0), {}, 1))
        assert world.finish() == "COMPLETED"
    world.deliver(stopped[0])
    assert (world.step("a").usage, world.step().usage) == ({"tokens": 30}, {"tokens": 31})
