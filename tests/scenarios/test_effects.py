"""An effect happens once, or a person is asked."""

import pytest
from waybill.agents.errors import NoEffect, Transient
from waybill.contracts.errors import StepError

from tests.scenarios.agents import alone, broken, step
from tests.simulator.scripts import undo


def payer(*, findable=False, **options):
    """Its effect takes two seconds, and happens in the middle of them."""

    async def pay(key, ctx):
        async def action():
            await ctx.sleep(1)
            made = ctx.outside.make(key, idempotent=options.get("idempotent", False))
            await ctx.sleep(1)
            return made

        lookup = (lambda: ctx.outside.find(key)) if findable else None
        result = await ctx.effect(key, action, lookup=lookup, **options)
        await ctx.sleep(1)
        return result

    return pay


BEFORE, AFTER, RECORDED = 0.5, 1.5, 2.5


def paying(stage, seconds, **options):
    """A world in which the step has run for this long, and the worker that has it."""
    world = stage({"a": payer(**options)}, workers=2)
    world.submit([step("s", "a", "bill")])
    world.wait(seconds)
    return world, world.ran("s")[0].worker


def assert_paid_once(world):
    world.check()
    assert world.output() == "made bill"
    assert world.outside.history == [("made", "bill")]


def test_a_retry_gets_the_recorded_result(stage):
    world, worker = paying(stage, RECORDED)
    worker.crash()
    assert_paid_once(world)
    assert [call.op for call in world.ran("s")[1].calls] == ["effect.begin"]


@pytest.mark.parametrize("moment", [BEFORE, AFTER])
def test_an_idempotent_effect_is_tried_again_with_no_question(stage, moment):
    world, worker = paying(stage, moment, idempotent=True)
    worker.crash()
    assert_paid_once(world)


def test_a_look_up_that_finds_the_effect_records_it(stage):
    world, worker = paying(stage, AFTER, findable=True)
    worker.crash()
    assert_paid_once(world)


def test_an_empty_look_up_allows_a_retry_once_the_maker_is_known_to_be_dead(stage):
    world, worker = paying(stage, BEFORE, findable=True)
    worker.protocol.interrupt()
    assert_paid_once(world)


def test_an_empty_look_up_asks_a_person_while_the_maker_is_only_lost(stage):
    world, worker = paying(stage, BEFORE, findable=True)
    worker.freeze()
    with world.trap("step.revoke") as revokes:
        assert "may still be running" in world.question("s")["text"]
        worker.thaw()
        world.until(lambda: world.outside.standing)
    world.deliver(*revokes)
    world.answer("s", "done made bill")
    assert_paid_once(world)


@pytest.mark.parametrize(("moment", "answer"), [(AFTER, 'done "made bill"'), (BEFORE, "retry")])
def test_a_person_settles_an_unknown_outcome(stage, moment, answer):
    world, worker = paying(stage, moment)
    worker.crash()
    assert "its outcome is unknown" in world.question("s")["text"]
    world.answer("s", answer)
    assert_paid_once(world)


@pytest.mark.parametrize(("error", "asks"), [(NoEffect, False), (Transient, True)])
def test_an_action_that_raises_is_repeated_only_if_it_promises_that_nothing_happened(stage, error, asks):
    async def pay(key, ctx):
        def action():
            if ctx.attempt == 1:
                raise error("no")
            return ctx.outside.make(key)

        return await ctx.effect(key, action)

    world = stage({"a": pay})
    world.submit([step("s", "a", "bill")])
    world.wait(10)
    assert world.run().state == ("BLOCKED" if asks else "COMPLETED")


@pytest.mark.parametrize("lost", ["call.request", "call.result"])
def test_a_call_is_repeated_until_it_is_answered(stage, lost):
    world, _ = paying(stage, AFTER)
    world.catch(lost)
    assert_paid_once(world)


def test_a_key_that_is_busy_makes_the_second_step_wait_for_its_result(stage):
    world = stage({"a": payer()}, workers=2)
    world.submit([alone("first", "a", "bill"), alone("second", "a", "bill")])
    assert_paid_once(world)
    assert world.output("first") == "made bill"
    assert max(len(each.calls) for each in world.executions) > 2


@pytest.mark.parametrize(("scope", "times"), [("project", 1), ("run", 2)])
def test_a_key_holds_across_runs_where_the_user_asks(stage, scope, times):
    payments = []

    async def pay(data, ctx):
        return await ctx.effect("bill", lambda: payments.append(ctx.run_id), scope=scope)

    world = stage({"a": pay})
    world.submit([step("s", "a")], "one")
    world.submit([step("s", "a")], "two")
    world.check()
    assert len(payments) == times


def aborting(*keys):
    return [*(step(key, "a", key) for key in keys), step("last", "broken", on_failure="abort_plan")]


def test_an_abort_undoes_effects_newest_first(stage):
    world = stage({"a": payer(compensate=undo), "broken": broken})
    world.submit(aborting("x", "y", "z"))
    world.check()
    assert world.run().state == "FAILED"
    assert world.outside.history[3:] == [("undone", "z"), ("undone", "y"), ("undone", "x")]


def test_a_failed_compensation_is_named_and_the_others_still_run(stage):
    async def refund(result, ctx):
        if result == "made y":
            raise StepError("the bank said no")
        ctx.outside.undo(result)

    world = stage({"a": payer(compensate="refund"), "refund": refund, "broken": broken})
    world.submit(aborting("x", "y", "z"))
    world.check()
    assert world.outside.standing == {"y"}
    assert "effect 'y' was not undone: the bank said no" in world.step().error


def test_a_cancel_undoes_nothing(stage):
    world, _ = paying(stage, RECORDED, compensate=undo)
    world.cancel()
    world.check()
    assert world.outside.standing == {"bill"}


def test_an_aborted_run_names_the_effect_that_it_cut_short(stage):
    async def fail_soon(data, ctx):
        await ctx.sleep(AFTER)
        await broken(data, ctx)

    world = stage({"a": payer(compensate=undo), "b": fail_soon})
    world.submit([alone("s", "a", "bill"), alone("other", "b", on_failure="abort_plan")])
    world.check()
    assert world.outside.standing == {"bill"}
    assert "effect 'bill' was not undone: its outcome is unknown" in world.step().error


@pytest.mark.parametrize("inbox_pruned", [False, True])
def test_a_stale_call_that_was_answered_busy_does_not_hold_the_key_for_ever(stage, inbox_pruned):
    async def refuse(key, ctx):
        async def action():
            await ctx.sleep(1)
            raise NoEffect("no")

        await ctx.effect(key, action)

    world = stage({"refuser": refuse, "a": payer()})
    world.submit([alone("first", "refuser", "bill", max_attempts=1, on_failure="continue"), alone("s", "a", "bill")])
    stale = world.catch("call.request", step="s")
    world.wait(0.1)
    world.deliver(stale)
    with world.trap("call.request", step="s"):
        world.until(lambda: world.step("first").closed)
        if inbox_pruned:
            world.database.rows("DELETE FROM inbox")
        world.deliver(stale)
    if inbox_pruned:
        world.question("s")
        world.answer("s", "retry")
    assert_paid_once(world)
