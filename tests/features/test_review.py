import pytest
from waybill.contracts.errors import Refused, StepError

from tests.features.support import blocked, counts, states, step


async def writer(drafts, ctx):
    """Gives the draft of its round."""
    return drafts[min(ctx.review.round if ctx.review else 1, len(drafts)) - 1]


async def critic(given, ctx):
    if given["output"] == "good":
        return {"pass": True, "findings": [{"problem": "a nit", "blocking": False}]}
    return {"pass": False, "findings": [{"problem": f"{given['output']} is weak", "evidence": "line 1"}]}


def reviewed(*drafts, **options):
    return step("text", "writer", list(drafts), **{"accept": [{"agent": "critic"}], "max_rounds": 3} | options)


def saying(*answers):
    left = list(answers)

    async def lead(question, ctx):
        answer = left.pop(0) if len(left) > 1 else left[0]
        if isinstance(answer, Exception):
            raise answer
        return answer

    return lead


@pytest.fixture
def studio(stage):
    return lambda **agents: stage({"writer": writer, "critic": critic, **agents})


def test_a_failed_check_sends_the_step_back_with_its_findings_and_its_output(studio):
    world = studio()
    world.submit([reviewed("one", "two", "good", max_attempts=1), step("next", given="{{ steps.text.output }}")])
    assert (world.finish(), world.output(), states(world, "text")) == ("COMPLETED", "good", ["VERIFIED"])
    first, second, third = (each.request.body.review for each in world.ran("text"))
    assert (first, second.round, third.round, third.previous) == (None, 2, 3, {"data": "two"})
    assert second.findings == [{"problem": "one is weak", "evidence": "line 1", "blocking": True}]
    assert world.step("text").evidence[0]["findings"] == [{"problem": "a nit", "evidence": None, "blocking": False}]
    assert counts(world, "next") == [1]
    world.check()


def test_a_pass_with_a_blocking_finding_is_no_pass(studio):
    world = studio(critic=saying({"pass": True, "findings": [{"problem": "unsafe", "blocking": True}]}, {"pass": True}))
    world.submit([reviewed("one", "two")])
    assert (world.finish(), world.output()) == ("COMPLETED", "two")
    world.check()


def test_every_check_runs_again_in_each_round(studio):
    world = studio()
    world.submit([reviewed("one", "x", "good", accept=[{"expect": "{{ output | length > 1 }}"}, {"agent": "critic"}])])
    assert (world.finish(), world.output(), len(world.step("text").evidence)) == ("COMPLETED", "good", 2)
    assert "is false" in world.ran("text")[2].request.body.review.findings[0]["problem"]
    world.check()


def test_rounds_are_bounded_and_then_a_person_decides(studio):
    world = studio()
    world.submit([reviewed("one", "two", "three", "good")])
    (question,) = blocked(world).values()
    assert "three is weak (round 3 of 3)" in question["text"] and counts(world, "text") == [3]
    assert question["options"] == ["retry", "skip", "reassign AGENT", "accept", "abort"]
    world.answer("text", "retry be bolder")
    assert (world.finish(), world.output()) == ("COMPLETED", "good")
    assert [it["problem"] for it in world.ran("text")[3].request.body.review.findings] == ["be bolder", "three is weak"]
    world.check()


def test_a_round_that_changes_nothing_ends_the_loop_early(studio):
    world = studio()
    world.submit([reviewed("same", max_rounds=10, on_failure="abort_plan")])
    assert (world.finish(), counts(world, "text")) == ("FAILED", [2])
    assert "round 2 changed nothing" in world.step().error
    world.check()


def test_an_accepted_output_flows_on_but_is_never_verified(studio):
    world = studio()
    world.submit([reviewed("weak"), step("next", given="{{ steps.text.output }} {{ steps.text.state }}")])
    blocked(world)
    world.answer("text", "accept")
    assert (world.finish(), world.output()) == ("COMPLETED", "weak DONE")
    assert "though its check failed" in world.step("text").reason
    world.check()


def test_an_accepted_output_still_meets_its_stop_condition(studio):
    world = studio()
    world.submit([reviewed("weak", stop=[{"when": "{{ output == 'weak' }}", "reason": "no use"}]), step("next")])
    blocked(world)
    world.answer("text", "accept")
    assert (world.finish(), counts(world, "next")) == ("COMPLETED", [0])
    world.check()


@pytest.mark.parametrize(
    ("answer", "outcome", "output"),
    [
        ("accept", "COMPLETED", "weak"),
        ({"choice": "skip"}, "COMPLETED", None),
        ({"choice": "reassign", "detail": "senior"}, "COMPLETED", "good"),
        ("Abort", "FAILED", None),
    ],
)
def test_an_agent_decides(studio, answer, outcome, output):
    world = studio(lead=saying(answer), senior=saying("good"))
    world.submit([reviewed("weak", decider="lead")])
    assert (world.finish(), world.output()) == (outcome, output)
    (shown,) = (each.request.input_ref["data"] for each in world.executions if each.agent == "lead")
    assert (shown["findings"][0]["problem"], shown["output"]) == ("weak is weak", "weak")
    world.check()


@pytest.mark.parametrize("answer", ["perhaps", "reassign nobody", StepError("down"), "retry"])
def test_a_decider_that_cannot_or_will_not_decide_gives_way_to_a_person(studio, answer):
    world = studio(lead=saying(answer))
    world.submit([reviewed("weak", decider="lead")])
    blocked(world)
    assert sum(each.agent == "lead" for each in world.executions) == (3 if answer == "retry" else 1)
    world.answer("text", "abort")
    assert world.finish() == "FAILED"
    world.check()


def test_a_decider_cannot_hand_the_work_to_its_checker(studio):
    world = studio()
    world.submit([reviewed("weak")])
    blocked(world)
    with pytest.raises(Refused, match="checks it"):
        world.answer("text", "reassign critic")
    world.answer("text", "skip")
    world.check()


def test_a_person_reviews_and_the_denial_is_the_finding(studio):
    world = studio()
    world.submit([reviewed("one", "two", accept=[{"agent": "user"}])])
    assert '"output":"one"' in world.question("text")["text"]
    world.answer("text", "deny too short")
    assert '"output":"two"' in blocked(world)["text:2"]["text"]
    assert world.ran("text")[1].request.body.review.findings[0]["problem"] == "too short"
    world.answer("text", "approve")
    assert (world.finish(), states(world, "text")) == ("COMPLETED", ["VERIFIED"])
    world.check()


def test_a_round_does_not_read_the_notes_of_the_one_before(studio):
    async def noting(data, ctx):
        return await ctx.once("draft", lambda: "good" if ctx.review else "weak")

    world = studio(writer=noting)
    world.submit([reviewed()])
    assert (world.finish(), world.output()) == ("COMPLETED", "good")
    world.check()


def test_a_checker_that_breaks_does_not_send_the_work_back(studio):
    world = studio(critic=saying(StepError("no key"), {"pass": True}))
    world.submit([reviewed("one", "two")])
    (question,) = blocked(world).values()
    assert "no key" in question["text"] and counts(world, "text") == [1]
    world.answer("text", "retry")
    assert world.finish() == "COMPLETED"
    world.check()
