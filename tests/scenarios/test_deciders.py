"""What a deciding agent may not decide."""

import pytest

from tests.scenarios.agents import broken, step


@pytest.mark.parametrize("choice", ["retry", "reassign spare"])
def test_only_a_person_repeats_an_unsafe_step(stage, choice):
    async def eager(data, ctx):
        return choice

    world = stage({"broken": broken, "spare": broken, "eager": eager})
    world.submit([step("a", "broken", repeatable=False, decider="eager")])
    assert "not safe to repeat" in world.question("a")["text"]
    assert len(world.ran("a")) == 1
    world.answer("a", "skip")
    assert world.finish() == "COMPLETED"
    world.check()
