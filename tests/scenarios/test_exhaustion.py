"""An exhausted budget, and processes that do not drive its run."""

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
