"""DONE becomes VERIFIED only by evidence."""

import pytest

from tests.scenarios.agents import broken, echo, step


async def write(data, ctx):
    ctx.execution.files["report.md"] = ctx.execution.world.artifacts.put(b"text")
    return data


def saying(verdict):
    async def judge(data, ctx):
        return verdict

    return judge


AGENTS = {
    "a": write,
    "yes": saying({"pass": True}),
    "no": saying({"pass": False, "findings": ["too small"]}),
    "vague": saying("looks good"),
    "wordy": saying({"pass": "true"}),
    "broken": broken,
}


def checked(stage, *checks, agents=AGENTS):
    world = stage(agents)
    world.submit(
        [step("s", "a", 7, accept=list(checks), on_failure="continue"), step("next", "a", "{{ steps.s.output }}")]
    )
    return world


@pytest.mark.parametrize(
    "check",
    [{"expect": "{{ output == input }}"}, {"schema": {"type": "integer"}}, {"files": ["*.md"]}, {"agent": "yes"}],
)
def test_a_check_that_passes_verifies_the_step(stage, check):
    world = checked(stage, check)
    world.check()
    assert (world.step("s").state, world.step("next").state, world.output()) == ("VERIFIED", "DONE", 7)


@pytest.mark.parametrize(
    ("check", "why"),
    [
        ({"expect": "{{ output > 7 }}"}, "is false"),
        ({"schema": {"type": "string"}}, "string"),
        ({"files": ["*.pdf"]}, "no file in out/ matches '*.pdf'"),
        ({"agent": "no"}, "too small"),
        ({"agent": "vague"}, "no verdict"),
        ({"agent": "wordy"}, "no verdict"),
        ({"agent": "broken"}, "no verdict: it is broken"),
    ],
)
def test_a_check_that_does_not_pass_keeps_the_output_from_flowing_on(stage, check, why):
    world = checked(stage, check, {"agent": "yes"})
    world.check()
    assert why in world.step("s").error
    assert (world.step("s").state, world.output()) == ("SKIPPED", None)
    assert all(each.agent != "yes" for each in world.executions)


@pytest.mark.parametrize(("answer", "state"), [("approve", "VERIFIED"), ("deny", "SKIPPED")])
def test_successors_wait_for_a_persons_check(stage, answer, state):
    world = checked(stage, {"agent": "user"})
    world.question("s")
    assert (world.step("s").state, world.ran("next")) == ("DONE", [])
    world.answer("s", answer)
    world.check()
    assert world.step("s").state == state


def test_a_step_is_not_handed_to_its_checker(stage):
    async def passing_on(data, ctx):
        ctx.handoff("judge")

    world = checked(stage, {"agent": "judge"}, agents={"a": passing_on, "judge": echo})
    world.check()
    assert "'judge' checks this work" in world.step("s").error


def test_a_check_that_is_handed_to_the_doer_is_no_pass(stage):
    async def lazy(data, ctx):
        ctx.handoff("a", {"pass": True})

    world = checked(stage, {"agent": "lazy"}, agents={"a": echo, "lazy": lazy})
    world.check()
    assert world.step("s").state == "SKIPPED"
    assert "who did the work" in world.step("s").error


def test_a_step_that_is_retried_after_a_failed_check_is_told_the_findings(stage):
    async def learn(data, ctx):
        return ctx.review.findings if ctx.review else None

    world = stage({"a": learn})
    world.submit([step("s", "a", accept=[{"expect": "{{ output is not none }}"}])])
    world.question("s")
    world.answer("s", "retry")
    world.check()
    assert [finding["evidence"] for finding in world.output()] == [None]
