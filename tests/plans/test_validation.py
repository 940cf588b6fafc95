import pytest
from waybill.contracts.errors import Invalid, StepError
from waybill.contracts.limits import MAX_FINDINGS
from waybill.contracts.plan import InputSpec, Plan
from waybill.core.schemas import schema_fault, schema_findings
from waybill.core.validation import bind_inputs, check_team, parse_input
from waybill.files import parse_plan, parse_team

TEAM = parse_team({"agents": {"coder": {"command": ["cat"], "capabilities": ["edit"]}}})
INPUTS = {"text": {}, "count": {"type": "number", "default": 2}, "data": {"type": "file", "default": None}}
PLAN = Plan.model_validate({"inputs": INPUTS, "steps": [{"id": "a", "agent": "coder"}]})


def test_a_team_must_have_every_agent_and_capability():
    steps = [
        {"id": "fine", "agent": "coder", "requires": ["edit"], "accept": [{"agent": "commander"}]},
        {"id": "a", "agent": "coder", "requires": ["push"], "accept": [{"agent": "codr"}]},
        {"id": "b", "for_each": [], "steps": [{"id": "c", "agent": "merge", "from": "fine"}]},
        {"id": "d", "agent": "user", "requires": ["edit"]},
    ]
    check_team(parse_plan({"steps": steps[:1]}), TEAM)
    with pytest.raises(Invalid) as caught:
        check_team(parse_plan({"steps": steps}), TEAM)
    assert str(caught.value).splitlines() == [
        "steps.1.accept.0.agent: unknown agent 'codr'; did you mean 'coder'?",
        "steps.1.requires.0: agent 'coder' lacks the capability 'push'; it has edit",
        "steps.2.steps.0.agent: 'merge' needs 'repos' in the team file",
        "steps.3.requires.0: agent 'user' lacks the capability 'edit'; it has none",
    ]


def test_inputs_get_their_defaults():
    assert bind_inputs(PLAN, {"text": "a"}) == {"count": 2, "data": None, "text": "a"}
    file = {"name": "a b.csv", "sha256": "0" * 64, "size": 1}
    assert bind_inputs(PLAN, {"text": "", "data": file})["data"] == file


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "--input text="),
        ({"text": "a", "cuont": 1}, "did you mean 'count'"),
        ({"text": None}, "takes text, not null"),
        ({"text": "a", "count": True}, "takes a number, not true"),
        ({"text": "a", "data": "a.csv"}, "takes an uploaded file"),
        ({"text": "a", "data": {"name": "../a", "sha256": "0" * 64, "size": 1}}, "takes an uploaded file"),
    ],
)
def test_wrong_inputs(given, cause):
    with pytest.raises(Invalid, match=cause):
        bind_inputs(PLAN, given)


@pytest.mark.parametrize(
    ("type", "text", "value"),
    [
        ("string", "007", "007"),
        ("number", "3", 3),
        ("number", "1.50", 1.5),
        ("boolean", "False", False),
        ("json", "[1]", [1]),
    ],
)
def test_inputs_from_the_command_line(type, text, value):
    assert repr(parse_input("n", InputSpec(type=type), text)) == repr(value)


@pytest.mark.parametrize(
    ("type", "text"),
    [("number", "1,5"), ("number", "NaN"), ("number", "1e999"), ("number", "true"), ("boolean", "2"), ("json", "{a}")],
)
def test_wrong_inputs_from_the_command_line(type, text):
    with pytest.raises(Invalid, match=r"inputs\.n: it takes"):
        parse_input("n", InputSpec(type=type), text)


def test_schema_findings_name_the_place_and_are_bounded():
    schema = {"items": {"properties": {"n": {"type": "integer"}}}}
    assert schema_findings(schema, [{"n": 1}]) == []
    assert schema_findings(schema, [{}, {"n": "x"}]) == ['output[1].n: "x" is not of type "integer"']
    assert len(schema_findings(schema, [{"n": "x"}] * 100)) == MAX_FINDINGS + 1
    assert len(schema_findings(schema, [{"n": "x"}] * 100_000)) == 1
    (finding,) = schema_findings({"pattern": "^(a+)+$"}, "a" * 10_000 + "b")
    assert "does not match" in finding
    assert len(finding) <= 300


def test_a_schema_whose_references_multiply_is_refused():
    def doubling(levels):
        definitions = {f"a{n}": {"allOf": [{"$ref": f"#/$defs/a{n + 1}"}] * 2} for n in range(levels)}
        return {"$defs": {**definitions, f"a{levels}": {"type": "string"}}, "$ref": "#/$defs/a0"}

    assert schema_fault(doubling(4)) is None
    assert schema_fault({"properties": {"children": {"items": {"$ref": "#"}}}}) is None
    assert "simplify it" in schema_fault(doubling(40))


def test_a_schema_reads_no_file(tmp_path):
    (tmp_path / "other.json").write_text("{}")
    with pytest.raises(StepError, match="Retrieval is disabled"):
        schema_findings({"$ref": (tmp_path / "other.json").as_uri()}, 1)
