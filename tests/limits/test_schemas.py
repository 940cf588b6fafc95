"""A schema check is bounded, fetches nothing, and passes over no slip."""

import random
import socket

import pytest
from waybill.contracts import limits
from waybill.contracts.errors import StepError
from waybill.core.schema_sizes import is_light, is_quick
from waybill.core.schemas import schema_fault
from waybill.schema_process import bounded_findings

TREE = {"type": "array", "items": {"$ref": "#"}}


def test_only_what_is_surely_quick_is_checked_in_a_commit():
    named = {"$defs": {"n": {"type": "string", "pattern": "^[a-z]{1,20}$"}}, "items": {"$ref": "#/$defs/n"}}
    assert is_quick(named, 2_000) and not is_quick(named, 60_000)
    assert is_light({"type": "object", "required": ["answers"]})
    for slow in (
        TREE,
        {"$defs": {"a": {"items": {"$ref": "#/$defs/a"}}}, "$ref": "#/$defs/a"},
        {"$defs": {"a": {"$anchor": "a"}}, "$ref": "#a"},
        {"unevaluatedProperties": False},
        {"pattern": "a[ab]{5000}c"},
        {"patternProperties": {"((a|b){70}){70}": {}}},
    ):
        assert not is_quick(slow, 1) and not is_light(slow)


def test_a_check_in_its_own_process_finds_the_same():
    assert bounded_findings(TREE, [[], [["é"]]]) == ['output[1][0][0]: "é" is not of type "array"']


def test_a_check_that_takes_too_long_is_ended(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SCHEMA_SECONDS", 0)
    text = "".join(random.Random(0).choices("ab", k=400_000))
    with pytest.raises(StepError, match="simplify its patterns and recursive"):
        bounded_findings({"pattern": "a[ab]{9000}c"}, text)


def test_a_reference_to_a_server_is_refused_unfetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"
        assert "copy that schema under $defs" in schema_fault({"$ref": url})
        assert "not a valid JSON Schema" in schema_fault({"$schema": url})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"require": ["a"]}, "did you mean 'required'?"),
        ({"properties": {"a": {"maxlength": 3}}}, "at properties.a, 'maxlength' is no keyword"),
        ({"verdict": {"type": "string"}}, "a field goes under 'properties'"),
        ({"items": {"type": "str"}}, 'at items.type, "str" is not a type'),
        ({"type": None}, '"null", in quotes'),
        ({"required": "a"}, 'at required, "a" is not of type "array"'),
        ({"pattern": "((a{99}){99}){99}"}, "with their repeats written out"),
    ],
)
def test_a_slip_is_named(schema, cause):
    assert cause in schema_fault(schema)


def test_names_notes_and_usual_patterns_are_no_slips():
    digit = "([0-9]|[a-f])"
    uuid = "-".join(f"{digit}{{{count}}}" for count in (8, 4, 4, 4, 12))
    fields = {"require": {"const": {"any": 1}}, "id": {"pattern": uuid}, "name": {"pattern": r"^[\p{L} ]{1,100}$"}}
    assert schema_fault({"x-note": {"a": 1}, "properties": fields}) is None
