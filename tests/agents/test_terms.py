"""Questions, reviews, allowances, schedules and pauses, from plain functions, async ones and commands."""

import os

import pytest
from waybill.contracts.calls import CallAnswer, TaskResult
from waybill.contracts.envelope import Review

from tests.agents.support import Job, output, output_of

FINDING = {"problem": "too long", "evidence": "line 3", "blocking": True}


def answered(**fields):
    return [CallAnswer(outcome="recorded", results=[TaskResult(output={"data": fields})])]


def form_of(job):
    (task,) = job.calls[0].tasks
    return task.agent, task.input["data"], task.model_dump()["form"], task.use_defaults


@pytest.fixture(params=["plain", "async"])
async def function(request, team):
    """Evaluates its input, and awaits what can be awaited."""
    start = "import inspect\ndef fail(error): raise error\n"
    if request.param == "plain":
        return await team.python(start + "def work(input, ctx): return eval(input)")
    return await team.python(
        start + "async def work(input, ctx): return await it if inspect.isawaitable(it := eval(input)) else it"
    )


@pytest.fixture
async def script(team, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    return await team.shell('eval "$(cat)"')


async def test_a_question_gives_the_bare_answer_and_a_form_its_fields(function):
    job = Job("ctx.ask('Which?', choices=('a', 'b'))", answers=answered(answer="b"))
    assert output(await function.run(job)) == "b"
    assert form_of(job) == ("user", "Which?", {"answer": {"choices": ["a", "b"]}}, False)

    job = Job("ctx.ask('How many?', type='number', default=None)", answers=answered(answer=3))
    assert output(await function.run(job)) == 3
    assert form_of(job)[2:] == ({"answer": {"type": "number", "default": None}}, True)

    job = Job("ctx.ask('Terms?', form={'a': {}, 'b': {'default': ''}})", answers=answered(a="x", b=""))
    assert output(await function.run(job)) == {"a": "x", "b": ""}
    assert form_of(job)[2:] == ({"a": {}, "b": {"default": ""}}, False)


async def test_a_question_that_makes_no_sense_says_why(function):
    for arguments, cause in [
        ("type=int", "the type is one of 'string'"),
        ("choices='ab'", "choices is a list"),
        ("choices=[]", "choices: List should have at least 1 item"),
        ("form={}", "a form names its fields"),
        ("form={'a': 'number'}", "a form names its fields"),
        ("form={'a': {'kind': 'number'}}", "form.a.kind"),
        ("form={'a': {}}, default=1", "give 'default' for each of its fields"),
    ]:
        job = Job(f"ctx.ask('?', {arguments})")
        assert cause in (await function.run(job)).error and job.calls == []


async def test_what_the_request_says(team, function):
    code = "[ctx.review and ctx.review._asdict(), ctx.allowance, ctx.scheduled]"
    assert await output_of(function, code) == [None, {}, None]
    for previous in (None, "x" * 100_000):
        review = Review(round=2, findings=[FINDING], previous=team.artifacts.keep(previous))
        said = await output_of(function, f"str({code})[:200]", review=review)
        assert said.startswith(str([{"round": 2, "findings": [FINDING], "previous": previous}, {}])[:110])
    said = await output_of(function, code, allowance={"tokens": 5}, scheduled="2030-01-01T00:00Z")
    assert said == [None, {"tokens": 5}, "2030-01-01T00:00Z"]


class Metered(Job):
    async def call(self, call):
        self.usage_at_call = list(self.usage)
        return await super().call(call)


async def test_usage_reaches_the_worker_before_a_reserve(function):
    more = CallAnswer(outcome="go", allowance={"tokens": 90})
    job = Metered("ctx.usage(tokens=7) or ctx.reserve(tokens=50, calls=1)", answers=[more], allowance={"tokens": 10})
    assert output(await function.run(job)) == {"tokens": 90}
    assert (job.calls[0].more, job.usage_at_call[0]["tokens"]) == ({"tokens": 50}, 7)


async def test_reserving_what_has_no_limit_makes_no_call(function):
    job = Job("ctx.reserve(cost_usd=1)")
    assert (output(await function.run(job)), job.calls) == ({}, [])
    assert "reserve: tokens is -1" in (await function.run(Job("ctx.reserve(tokens=-1)"))).error


async def test_running_totals_count_once_across_attempts(function):
    journal, counted = {}, []
    for total in (100, 250, 250, 100, 300):
        await function.run(job := Job(f"ctx.usage_total('session', tokens={total})", journal=journal))
        counted += [each["tokens"] for each in job.usage]
    assert counted == [100, 150, 50]


async def test_retry_after(function):
    for error, reason, seconds in [
        ("waybill.Transient('busy')", "transient", None),
        ("waybill.Transient('busy', retry_after=1.5)", "transient", 1.5),
        ("waybill.Transient('busy', retry_after='30')", "transient", 30),
        ("waybill.Transient('busy', retry_after=-2)", "transient", 0),
        ("waybill.Transient('busy', retry_after=float('inf'))", "transient", 86400),
        ("ExceptionGroup('', [waybill.Transient(retry_after=n) for n in (2, 5, None)])", "transient", 5),
        ("waybill.Transient('busy', retry_after='soon')", "error", None),
    ]:
        outcome = await function.run(Job(f"fail({error})"))
        assert (outcome.reason, outcome.retry_after_seconds) == (reason, seconds)


async def test_a_command_asks(script):
    job = Job("waybill step ask 'Which?' --choice a --choice b", answers=answered(answer="b"))
    assert output(await script.run(job)) == "b"
    assert form_of(job) == ("user", "Which?", {"answer": {"choices": ["a", "b"]}}, False)
    job = Job("waybill step ask 'Sure?' --type boolean --default false", answers=answered(answer=True))
    assert output(await script.run(job)) == "true"
    assert form_of(job)[2:] == ({"answer": {"type": "boolean", "default": False}}, True)
    job = Job("""waybill step ask Terms --form '{"days": {"type": "number"}}'""", answers=answered(days=3))
    assert output(await script.run(job)) == '{"days":3}'


async def test_a_command_is_told_what_the_request_says(script):
    code = 'echo "$WAYBILL_ROUND $WAYBILL_ALLOWANCE ${WAYBILL_SCHEDULED-unset} $(waybill step review)"'
    assert await output_of(script, code) == "1 {} unset null"
    review = Review(round=3, findings=[], previous={"data": "old"})
    said = await output_of(script, code, review=review, allowance={"calls": 2.0}, scheduled="tick")
    assert said == '3 {"calls":2.0} tick {"round":3,"findings":[],"previous":"old"}'


async def test_a_command_spends_and_reserves(script):
    code = "waybill step usage --tokens 7; waybill step reserve --tokens 50"
    job = Metered(code, answers=[CallAnswer(outcome="go", allowance={"tokens": 90})], allowance={"tokens": 10})
    assert output(await script.run(job)) == '{"tokens":90.0}'
    assert (job.calls[0].more, job.usage_at_call[0]["tokens"]) == ({"tokens": 50}, 7)
    await script.run(job := Job("for n in 100 250; do waybill step usage --total session --tokens $n; done"))
    assert [each["tokens"] for each in job.usage] == [100, 150]


async def test_retry_after_ends_a_script(team, script):
    outcome = await script.run(Job("waybill step retry-after 30 'too many requests'; touch after"))
    assert (outcome.reason, outcome.retry_after_seconds) == ("transient", 30)
    assert "too many requests" in outcome.error and not (team.folder / "after").exists()
    assert await output_of(script, "echo well") == "well"
