"""Cancellation is stored, reaches children, and stops new grants."""

import pytest
from waybill.contracts.errors import Conflict

from tests.scenarios.agents import echo, flaky, hang, running, slow, step


def test_a_success_after_a_cancel_is_kept_as_a_fact(stage):
    world = stage({"a": slow})
    world.submit([step("s", "a"), step("next", "a")])
    done = world.catch("step.done")
    world.cancel()
    world.deliver(done)
    world.check()
    assert (world.run().state, world.step("s").state, world.step("s").output) == ("CANCELLED", "CANCELLED", None)
    (late,) = [each for each in world.receipts if each["kind"] == "late"]
    assert late["facts"]["body"]["output"] == {"data": "attempt 1"}
    assert world.step().usage == {"tokens": 10}
    assert world.ran("next") == []


def test_a_cancel_reaches_delegated_children_and_their_processes(stage):
    async def descend(depth, ctx):
        return await (ctx.delegate("a", depth - 1) if depth else hang(None, ctx))

    world = stage({"a": descend})
    world.submit([step("s", "a", 2)])
    deepest = running(world, "s:1:1")
    world.cancel()
    world.check()
    assert deepest.ending == "stopped"
    assert {each.state for each in world.steps().values()} == {"CANCELLED"}


def test_a_cancel_goes_on_by_pages_after_its_orchestrator_dies(stage):
    world = stage({"a": slow}, limits={"PAGE_STEPS": 3})
    world.submit([step("s", "a", for_each=list(range(20)))])
    world.wait(0.5)
    world.cancel()
    world.orchestrators[0].crash()
    assert sum(each.closed for each in world.steps().values()) == 3
    world.wait(5)
    world.add_orchestrator()
    world.check()
    assert world.run().state == "CANCELLED"
    assert len(world.executions) == 4


def test_a_lost_revoke_is_sent_again(stage):
    world = stage({"a": hang})
    world.submit([step("s", "a")])
    execution = running(world, "s")
    with world.trap("step.revoke") as lost:
        world.cancel()
    assert lost
    world.until(lambda: execution.ending, seconds=world.lease_seconds)


@pytest.mark.parametrize("workers", [0, 1], ids=["with no worker", "during a retry delay"])
def test_nothing_starts_after_a_cancel_and_a_restart(stage, workers):
    world = stage({"a": flaky}, workers=workers)
    world.submit([step("s", "a", retry_delay=10)])
    world.wait(1)
    world.cancel()
    for process in [*world.orchestrators, *world.workers]:
        process.crash()
    world.add_orchestrator()
    world.add_worker()
    world.wait(30)
    world.check()
    assert len(world.executions) == workers


def test_a_cancel_withdraws_a_question(stage):
    world = stage({})
    world.submit([step("s", "user")])
    world.cancel()
    world.cancel()
    with pytest.raises(Conflict, match="waits for no answer"):
        world.answer("s", "approve")
    world.check()


def test_a_run_that_has_completed_cannot_be_cancelled(stage):
    world = stage({"a": echo})
    world.submit([step("s", "a")])
    world.finish()
    with pytest.raises(Conflict, match="already ended as COMPLETED"):
        world.cancel()
