"""Past a limit, the refusal names it."""

import pytest
from waybill.contracts.errors import Refused
from waybill.contracts.limits import MAX_PATTERNS, MAX_PLAN_STEPS
from waybill.files import load_plan, parse_plan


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
