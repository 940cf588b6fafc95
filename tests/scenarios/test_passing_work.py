"""Delegation, where the parent keeps the result, and hand-off, where it does not."""

import pytest
from waybill.contracts.limits import MAX_DELEGATION_DEPTH, MAX_HANDOFFS

from tests.scenarios.agents import alone, broken, echo, slow, step


def delegating_to(agent):
    async def delegate(data, ctx):
        return ["through", await ctx.delegate(agent, data)]

    return delegate


def handing_to(agent):
    async def hand_off(data, ctx):
        ctx.handoff(agent)

    return hand_off


def test_a_parent_holds_no_slot_while_it_waits_and_still_owns_the_result(stage):
    world = stage({"boss": delegating_to("b"), "b": slow})
    world.submit([step("s", "boss", 5, max_attempts=1)])
    world.wait(2)
    assert world.step("s").state == "BLOCKED"
    assert world.workers[0].protocol.roster.used["boss"] == 0
    world.check()
    assert world.output() == ["through", "attempt 1"]
    assert world.step("s").agent == "boss"
    assert world.step("s").usage == {"tokens": 10}


def test_one_slot_serves_a_step_that_delegates_to_its_own_agent_while_another_waits_for_a_person(stage):
    async def work(data, ctx):
        if data == "ask":
            return await ctx.delegate("user", "May I?")
        return data and data + await ctx.delegate("a", data - 1)

    world = stage({"a": (work, {"concurrency": 1})})
    world.submit([alone("asks", "a", "ask"), alone("sums", "a", 3)])
    world.until(lambda: world.step("sums").closed)
    assert world.output("sums") == 6
    assert world.run().state == "BLOCKED"
    world.answer("asks:1", "approve")
    world.check()
    assert world.output("asks") is True


def test_a_childs_failure_reaches_its_parent(stage):
    world = stage({"boss": delegating_to("b"), "b": broken})
    world.submit([step("s", "boss", on_failure="abort_plan")])
    assert world.finish() == "FAILED"
    assert "agent 'b' failed: it is broken" in world.step("s").error


def test_nobody_gains_a_capability_by_delegating(stage):
    world = stage({"boss": delegating_to("b"), "b": (echo, {"capabilities": ["edit"]})})
    world.submit([step("s", "boss", on_failure="abort_plan")])
    assert world.finish() == "FAILED"
    assert "'edit', which 'boss' lacks" in world.step("s").error
    assert len(world.executions) == 1


def test_ownership_moves_only_when_the_receiver_accepts(stage):
    world = stage({"a": handing_to("b"), "b": echo}, workers=0)
    world.add_worker(only="a")
    world.submit([step("s", "a")])
    world.wait(30)
    assert (world.step("s").state, world.step("s").handed_by) == ("REQUESTED", "a")
    world.add_worker(only="b")
    world.check()
    assert (world.step("s").agent, world.step("s").handed_by, world.output()) == ("b", None, 1)


def test_a_hand_off_that_nobody_accepts_stays_with_the_sender(stage):
    world = stage({"a": handing_to("b"), "b": echo})
    world.change_agent("b", env=["NEW"])
    world.submit([step("s", "a")])
    world.wait(300)
    assert "the hand-off to b was not accepted" in world.question("s")["text"]
    assert world.step("s").agent == "a"


@pytest.mark.parametrize(("receiver", "why"), [("b", "lacks the capability 'edit'"), ("c", "no agent 'c'")])
def test_a_hand_off_to_an_unfit_agent_is_refused(stage, receiver, why):
    world = stage({"a": (handing_to(receiver), {"capabilities": ["edit"]}), "b": echo})
    world.submit([step("s", "a", requires=["edit"], on_failure="abort_plan")])
    assert world.finish() == "FAILED"
    assert why in world.step("s").error


@pytest.mark.parametrize(
    ("passing_to", "limit", "executions"),
    [(handing_to, MAX_HANDOFFS, MAX_HANDOFFS + 1), (delegating_to, MAX_DELEGATION_DEPTH, 2 * MAX_DELEGATION_DEPTH + 1)],
)
def test_two_agents_that_always_pass_work_to_each_other_stop_at_a_named_limit(stage, passing_to, limit, executions):
    world = stage({"a": passing_to("b"), "b": passing_to("a")})
    world.submit([step("s", "a", on_failure="abort_plan")])
    world.check()
    assert f" {limit} " in world.step().error
    assert "which is the limit" in world.step().error
    assert len(world.executions) == executions


def test_a_persons_retry_delegates_again_what_had_failed_and_keeps_what_had_not(stage):
    async def boss(data, ctx):
        return await ctx.delegate_all([("b", "good"), ("b", "bad")])

    async def helper(data, ctx):
        return data if data == "good" or is_mended else await broken(data, ctx)

    is_mended = False
    world = stage({"boss": boss, "b": helper})
    world.submit([step("s", "boss")])
    world.question("s")
    is_mended = True
    world.answer("s", "retry")
    world.check()
    assert world.output() == ["good", "bad"]
    assert sum(each.agent == "b" for each in world.executions) == 3
