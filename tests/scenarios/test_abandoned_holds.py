"""What a dead embedded process held."""

from waybill.core.commands import Adopt

from tests.scenarios.agents import running, slow, step


def test_a_key_that_was_kept_while_waiting_for_another_is_freed(stage):
    world = stage({"slow": slow}, workers=0, orchestrators=0)
    live, doomed = world.add_embedded(), world.add_embedded()
    world.submit([step("s", "slow", 10, keys=["a"])], "first", through=live)
    world.submit([step("s", "slow", 1, keys=["a", "b"])], "both", through=doomed)
    for number, key in enumerate("bab"):  # each takes the other key before the last one is free
        world.wait(5 + number)
        world.submit([step("s", "slow", 10, keys=[key])], f"turn{number}", through=live)
        running(world, "s", f"turn{number}")
    world.until(lambda: (both := world.step("s", "both")).lane == "queued" and both.holds == {"key:a": 1})
    world.crash_embedded(doomed)

    world.submit([step("s", "slow", 1, keys=["a"])], "last", through=live)
    world.wait(20)
    assert not world.ran("s", "last")
    world.command(Adopt("both", "", doomed.driver), live)
    assert world.finish("last") == "COMPLETED"
