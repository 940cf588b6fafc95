"""Past a limit, the refusal names it."""

import pytest
from waybill import Waybill
from waybill.contracts.envelope import Ending
from waybill.contracts.errors import Refused, StepError
from waybill.contracts.limits import MAX_HEADS, MAX_ITEMS, MAX_PATTERNS, MAX_PLAN_STEPS, MAX_RECORDS_PER_ATTEMPT
from waybill.core.heads import after, bare
from waybill.files import load_plan, parse_plan
from waybill.testing import AgentFailed, run_agent


def test_nesting_past_the_parsers_own_limit(tmp_path):
    (tmp_path / "plan.yaml").write_text("steps: " + "[" * 200_000)
    with pytest.raises(Refused, match="nested more than 100 deep"):
        load_plan(tmp_path / "plan.yaml")


def test_patterns_and_steps():
    writes = [f"f{n}" for n in range(MAX_PATTERNS + 1)]
    with pytest.raises(Refused, match="1001 patterns; the limit is 1000"):
        parse_plan({"steps": [{"id": "a", "agent": "a", "repo": "r", "writes": writes}]})
    with pytest.raises(Refused, match="the limit is 20000"):
        parse_plan({"steps": [{"id": f"s{n}", "agent": "a"} for n in range(MAX_PLAN_STEPS + 1)]})


def doubling_schema(levels):
    parts = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(levels)}
    return {"$defs": parts | {f"d{levels}": {}}, "$ref": "#/$defs/d0"}


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"input": "{{ '" + "a" * 4_001 + "' }}"}, "longer than 4000 characters"),
        ({"input": "{{ " + "(" * 21 + "1" + ")" * 21 + " }}"}, "nested more than 20 deep"),
        ({"input": "{% if true %}" * 21 + "{% endif %}" * 21}, "nested more than 20 deep"),
        ({"input": "{% set a = 1 %}" * 1_001}, "more than 1000 statements"),
        ({"accept": [{"schema": doubling_schema(40)}]}, "more than 10000 times"),
        ({"repo": "r", "writes": ["a" * 501]}, "1 to 500 printable characters"),
    ],
    ids=range(6),
)
def test_what_a_step_says(step, cause):
    with pytest.raises(Refused, match=cause):
        parse_plan({"steps": [{"id": "a", "agent": "a", **step}]})


@pytest.mark.parametrize(
    ("function", "options", "cause"),
    [
        (lambda _: None, {"keys": ["{{ 'k' * 201 }}"]}, "at most 200 characters"),
        (lambda _, ctx: ctx.usage(tokens=10**15), {}, r"from 0 to 1e\+14"),
        (
            lambda _, ctx: ctx.delegate_all([("other", 1)] * 101),
            {"agents": {"other": lambda _: 1}},
            "at most 100 items",
        ),
    ],
)
def test_what_arises_in_a_run_fails_its_step(function, options, cause):
    with pytest.raises(AgentFailed, match=cause):
        run_agent(function, None, **options)


def test_items(tmp_path):
    steps = [{"id": "a", "agent": "many"}, {"id": "b", "agent": "many", "for_each": "{{ steps.a.output }}"}]
    with Waybill({"many": lambda _: [0] * (MAX_ITEMS + 1)}, home=tmp_path) as waybill:
        run_id = waybill.submit({"steps": steps})
        assert "got 1000001 items; the limit is 1000000" in waybill.wait(run_id).questions[0].text


def test_separate_commits():
    heads = [bare("app", {"id": str(n), "bundle": None}) for n in range(MAX_HEADS + 1)]
    with pytest.raises(StepError, match="1001 separate commits, and the limit is 1000"):
        after([], heads)


def test_a_long_summary_is_shortened():
    summary = run_agent(lambda _, ctx: ctx.summary("s" * 100_000), None).summary
    assert 1_900 < len(summary) <= 2_000


def test_the_records_of_an_attempt():
    records = {str(number): {"sha256": "0" * 64, "size": 0} for number in range(MAX_RECORDS_PER_ATTEMPT + 1)}
    with pytest.raises(ValueError, match="at most 32 items"):
        Ending(started_at=0, records=records)
