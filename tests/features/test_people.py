import pytest
from waybill.agents.errors import DelegationFailed
from waybill.contracts.errors import Conflict, Refused
from waybill.core.commands import Answer

from tests.features.support import DAY, alone, blocked, counts, reaches, states, step

FORM = {
    "size": {"type": "number"},
    "colour": {"choices": ["red", "blue"], "default": "red"},
    "rush": {"type": "boolean", "default": False},
}
BROKEN = {"fail": "it broke"}


async def curious(options, ctx):
    await ctx.once("paid", lambda: ctx.usage(calls=1))
    return [await ctx.ask("Which?", **options), await ctx.ask("How many?", type="number", default=1)]


@pytest.mark.parametrize("text", ['{"size": 3, "rush": true}', "size=3 rush=yes", " rush=True  size=3 colour='red' "])
def test_a_form_gives_typed_values(stage, text):
    world = stage()
    world.submit([step("ask", "user", "Order?", form=FORM)])
    assert blocked(world)["ask"]["text"] == "Order?"
    world.answer("ask", text)
    assert (world.finish(), world.output()) == ("COMPLETED", {"size": 3, "colour": "red", "rush": True})
    world.check()


def test_a_wrong_answer_says_why_and_the_question_stands(stage):
    world = stage()
    world.submit([step("ask", "user", form=FORM)])
    blocked(world)
    for text, cause in [
        ("rush=yes", "'size' .* has no default"),
        ("size=big", "takes a number"),
        ('{"size": "3"}', "takes a number"),
        ("size=1 colour=bleu", "did you mean 'blue'"),
        ("size=1 color=red", "did you mean 'colour'"),
        ("size=1 size=2", "twice"),
        ("3", "size=…"),
        ("size='1", "cannot be read"),
    ]:
        with pytest.raises(Refused, match=cause):
            world.answer("ask", text)
    with pytest.raises(Refused, match="a form, not an approval"):
        world.command(Answer("r", "ask", "approve", verdict=True))
    world.command(Answer("r", "ask", "deny", verdict=True))
    assert world.finish() == "FAILED"
    world.check()


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        ({}, "no", "no"),
        ({}, "it's 007 = fine", "it's 007 = fine"),
        ({"choices": ["EUR", "USD"]}, " EUR\n", "EUR"),
        ({"type": "boolean"}, " Yes ", True),
        ({"type": "json"}, '{"a": 1}', {"a": 1}),
    ],
)
def test_a_form_of_one_field_takes_its_bare_value(stage, field, text, value):
    world = stage()
    world.submit([step("ask", "user", form={"it": field})])
    blocked(world)
    world.answer("ask", text)
    assert (world.finish(), world.output()) == ("COMPLETED", {"it": value})
    world.check()


def test_a_question_in_mid_step_holds_no_slot_costs_no_attempt_and_resumes(stage):
    world = stage({"curious": (curious, {"concurrency": 1, "limit": {"concurrency": 1}})})
    world.submit([alone(name, "curious", {"choices": ["a", "b"]}, max_attempts=1, repeatable=False) for name in "xy"])
    assert list(blocked(world)) == ["x:1", "y:1"] and states(world, "x", "y") == ["BLOCKED"] * 2
    assert not world.workers[0].protocol.attempts
    for name, choice in ("yb", "xa"):
        world.answer(name, choice)
        assert blocked(world)[f"{name}:2"]["text"] == "How many?"
        world.answer(name, "2")
    assert (world.finish(), world.output("x"), world.output("y")) == ("COMPLETED", ["a", 2], ["b", 2])
    assert world.step().usage == {"calls": 2}
    world.check()


def test_silence_gives_a_question_its_default(stage):
    world = stage({"curious": curious})
    world.submit([step("x", "curious", {"default": "a"}, wait_timeout="5s")])
    assert (world.finish(), world.output()) == ("COMPLETED", ["a", 1])
    world.check()


def test_silence_with_no_default_is_an_error_that_the_agent_can_catch(stage):
    async def patient(data, ctx):
        try:
            return await ctx.ask("Which?")
        except DelegationFailed as error:
            return error.error

    world = stage({"patient": patient})
    world.submit([step("x", "patient", wait_timeout="5s")])
    assert (world.finish(), world.output()) == ("COMPLETED", "nobody answered within 5s")
    world.check()


def test_a_retry_asks_again_what_nobody_answered(stage):
    world = stage({"curious": curious})
    world.submit([step("x", "curious", {}, wait_timeout="5s")])
    world.until(lambda: world.step("x:2"))
    world.answer("x", "retry")
    assert blocked(world)["x:3"]["text"] == "Which?"
    world.cancel()
    world.check()


def test_a_wait_lasts_seven_days_and_silence_never_approves(stage):
    world = stage()
    world.submit([step("ok", "user"), step("ship")])
    blocked(world)
    world.sleep(7 * DAY - 60)
    assert list(blocked(world)) == ["ok"]
    world.sleep(60)
    assert (world.finish(), counts(world, "ship")) == ("FAILED", [0])
    assert "nobody answered within 7d" in world.step().error
    with pytest.raises(Conflict):
        world.answer("ok", "approve")
    world.check()


@pytest.mark.parametrize(
    ("waiter", "outcome", "output"),
    [
        (step("a", "user", form={"n": {"default": "x"}}), "FAILED", None),
        (step("a", "user", form={"n": {"default": "x"}}, fallback="defaults"), "COMPLETED", {"n": "x"}),
        (step("a", "user", form={"n": {}}, fallback="skip"), "COMPLETED", None),
        (step("a", "work", BROKEN), "FAILED", None),
        (step("a", "work", BROKEN, fallback="skip"), "COMPLETED", None),
        (step("a", accept=[{"agent": "user"}]), "FAILED", None),
        (step("a", accept=[{"agent": "user"}], fallback="skip"), "COMPLETED", None),
    ],
)
def test_each_wait_has_a_timeout_and_a_fallback(stage, waiter, outcome, output):
    world = stage()
    world.submit([waiter | {"wait_timeout": "10s"}])
    assert (world.finish(), world.output()) == (outcome, output)
    assert 10 <= world.clock.awake < 12
    world.check()


def test_a_wait_is_not_counted_against_the_runs_timeout(stage):
    world = stage()
    steps = [step("a", "work", {"seconds": 4}), step("ok", "user"), step("b", "work", {"seconds": 4})]
    world.submit({"budget": {"timeout": "10s"}, "steps": steps})
    blocked(world)
    world.sleep(3 * DAY)
    world.answer("ok", "approve")
    assert (world.finish(), counts(world, "a", "b")) == ("COMPLETED", [1, 1])
    assert 5.5 < world.ran("b")[0].request.body.timeout_seconds <= 6
    world.check()


@pytest.mark.parametrize(
    ("answer", "outcome", "output"),
    [
        ("retry", "COMPLETED", "ok"),
        ("skip", "COMPLETED", None),
        ("reassign echo", "COMPLETED", [BROKEN, {}]),
        ("abort", "FAILED", None),
    ],
)
def test_with_no_commander_model_the_user_decides_about_a_failure(stage, answer, outcome, output):
    world = stage()
    world.submit([step("a", "work", [BROKEN, {}])])
    assert blocked(world)["a:1"]["options"] == ["retry", "skip", "reassign AGENT", "abort"]
    for wrong in ("accept", "approve", "reassign", "reassign nobody"):
        with pytest.raises(Refused):
            world.answer("a", wrong)
    world.answer("a", answer)
    assert (world.finish(), world.output()) == (outcome, output)
    world.check()


def test_a_cancel_withdraws_the_question(stage):
    world = stage({"curious": curious})
    world.submit([step("x", "curious", {})])
    reaches(world, "x:1", "BLOCKED")
    world.cancel()
    with pytest.raises(Conflict):
        world.answer("x", "a")
    world.check()
