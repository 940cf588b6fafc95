import json
from contextlib import suppress

import minijinja
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from waybill.contracts.errors import Refused
from waybill.contracts.plan import PlanStep
from waybill.core.templates import Template, TemplateError
from waybill.files import load_plan, parse_plan, parse_team

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def json_data(text=None):
    text = st.text(max_size=8) if text is None else text
    scalars = (
        st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False)
    )
    return st.recursive(
        scalars | text,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
        max_leaves=6,
    )


@seeded
@given(json_data(st.text(max_size=8) | st.sampled_from(["items", "{{ 1 }}", "{% x"])))
def test_data_passes_through_a_template_unchanged(data):
    plain, computed, text, computed_text = Template(
        ["{{ item }}", "{{ [item] | first }}", "={{ item }}", "{{ '=' ~ item }}"]
    ).render({"item": data})
    assert json.dumps(plain) == json.dumps(data)
    assert text == "=" + (data if isinstance(data, str) else json.dumps(data, ensure_ascii=False))
    # By value, since minijinja hands back 2.0 as 2.
    assert computed == (computed_text[1:] if isinstance(data, str) else json.loads(computed_text[1:])) == data


OPERATORS = st.sampled_from(["+", "-", "*", "//", "%", "and", "or", "| abs +", "- -"])
ARITHMETIC = st.recursive(
    st.integers(1, 9).map(str),
    lambda inner: st.tuples(inner, OPERATORS, inner).map(" ".join) | inner.map("({})".format),
    max_leaves=8,
)


@seeded
@given(ARITHMETIC, st.sampled_from(["+", "<", "==", ">=", "if 0 else", "and not"]), ARITHMETIC)
def test_rewriting_keeps_minijinjas_meaning(left, sign, right):
    expression = f"{left} {sign} {right}"
    try:
        expected = minijinja.eval_expr(expression)
    except minijinja.TemplateError:
        with pytest.raises(TemplateError):
            Template(f"{{{{ {expression} }}}}").render({})
    else:
        assert Template(f"{{{{ {expression} }}}}").render({}) == expected


TOKENS = (
    "{{ }} {% %} item item.a .a [ ] ( ) { } : , | - * ~ < 1 'a' é if else endif for endfor in is not set = map first"
)


@seeded
@given(st.lists(st.sampled_from(TOKENS.split()), max_size=8).map(" ".join))
def test_any_text_renders_from_its_reads_or_is_a_template_error(text):
    with suppress(TemplateError):
        template = Template(f"{{{{ {text} }}}}")
        json.dumps(template.render({path[0]: {"a": [1]} for path in template.reads}))


@seeded
@given(st.lists(st.none() | st.sets(st.integers(0, 4), max_size=2), min_size=5, max_size=5), st.booleans())
def test_a_plan_is_accepted_exactly_when_its_steps_can_be_ordered(waits, by_template):
    steps, needs = [], {}
    for index, wait in enumerate(waits):
        names = [f"s{other}" for other in sorted(wait or ())]
        options = {"wait_for": [], "input": [f"{{{{ steps.{name}.state }}}}" for name in names]}
        options = options if by_template else {"wait_for": names}
        steps.append({"id": f"s{index}", "agent": "a", **({} if wait is None else options)})
        needs[f"s{index}"] = {f"s{index - 1}"} if wait is None and index else set(names)
    done = set()
    for _ in needs:
        done |= {name for name in needs if needs[name] <= done}
    if done != set(needs):
        with pytest.raises(Refused, match=r"cycle|itself"):
            parse_plan({"steps": steps})
        return
    for name, node in parse_plan({"steps": steps}).root.children.items():
        assert set(node.needs) == needs[name]
        assert set(node.successors) == {other for other in needs if name in needs[other]}


WORDS = st.sampled_from(
    ["id", "agent", "expect", "schema", "files", "type", "default", "command", "{{ item }}", "a b", ""]
)


@seeded
@given(st.sampled_from([*PlanStep.model_fields]), json_data(WORDS))
def test_any_document_is_accepted_or_refused(key, value):
    for parse, data in [
        (parse_plan, {"steps": [{"id": "a", "agent": "b", key: value}]}),
        (parse_plan, {"steps": [{"id": "a", "agent": "b"}], "inputs": {"a": value}}),
        (parse_plan, value),
        (parse_team, {"agents": {"a": value}}),
    ]:
        with suppress(Refused):
            parse(data)


@seeded
@given(json_data(st.text(st.characters(codec="utf-8", exclude_characters="{"), max_size=8)), st.booleans())
def test_a_json_file_holds_what_was_written(tmp_path_factory, value, ensure_ascii):
    data = {"steps": [{"id": "a", "agent": "b", "input": value}]}
    path = tmp_path_factory.getbasetemp() / "property.json"
    path.write_bytes(json.dumps(data, ensure_ascii=ensure_ascii).encode())
    assert load_plan(path).graph.hash == parse_plan(data).hash
