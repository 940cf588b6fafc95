import subprocess
import sys

import minijinja
import pytest
from waybill.core.template_words import FILTERS, TESTS
from waybill.core.templates import Template, TemplateError

ITEM = {"items": [1, 2], "none": None, "tag": "<b>", "map": {"b": 1, "a": 2}, "rows": [{"a": 1}, {}], "zero": "0"}
CONTEXT = {"item": ITEM, "steps": {"my-step": {"output": "{{ item }}"}}, "inputs": {"a-b": 3}}


def render(source):
    return Template(source).render(CONTEXT)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("item.items", [1, 2]),
        ("item.items | length", 2),
        ("item.items[-1]", 2),
        ("item.items[1:]", [2]),
        ("item.none", None),
        ("[item.none]", [None]),
        ("item.none | default(1)", None),
        ("item.none | default(1, true)", 1),
        ("item.gone.deeper | default(1)", 1),
        ("item.gone is defined and item.gone > 1", False),
        ("item.keys is not defined", True),
        ("[] | max | default(0)", 0),
        ("'items' in item.map", False),
        ("'a' not in item.map", False),
        ("item.map.items()", [["b", 1], ["a", 2]]),
        ("item.rows | map(attribute='a', default=0)", [1, 0]),
        ("item.rows | selectattr('a', 'defined')", [{"a": 1}]),
        ("item.rows | rejectattr('a', 'defined')", [{}]),
        ("item.rows | selectattr('items', 'defined')", []),
        ("item.none ~ item.map ~ true", 'null{"b": 1, "a": 2}true'),
        ("[1, none, 'a'] | join('/')", "1/null/a"),
        ("item.tag | tojson", '"<b>"'),
        ("{'a': {'b': (1, 2)}}", {"a": {"b": [1, 2]}}),
        ("0 < item.zero | int + 1 <= 1", True),
        ("steps.my-step.output", "{{ item }}"),
        ("steps['my-step'].output | trim", "{{ item }}"),
        ("inputs.a-b - 1", 2),
        ("'}}'", "}}"),
        ("['false', 'No', '0', '', 'true', 'text', 0] | map('bool')", [False] * 4 + [True, True, False]),
        ("'   12' | int", 12),
        ("[1, 2, 3] | select('gt', 1.5)", [2, 3]),
        ("'aaa bbb ccc ddd eee' | truncate(10)", "aaa..."),
        ("'aaa bbb' | wordwrap(3)", "aaa\nbbb"),
        ("'%(a)s%% %(b)5.1f' | format(a='x', b=2)", "x%   2.0"),
        ("'%s %03d' | format('x', 2)", "x 002"),
    ],
)
def test_one_expression_keeps_its_type(expression, value):
    for source in (f"{{{{ {expression} }}}}", f"{{{{{expression} }}}}\n"):
        assert repr(render(source)) == repr(value)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ item.tag }} {{ item.items }} {{ item.none }}\n\n", "<b> [1, 2] null\n\n"),
        ("{{ item.tag | upper }} {{ item.map }} {{ 1 == 1 }}\n\n", '<B> {"b": 1, "a": 2} true\n\n'),
        ("${#x} {{ 1 + 1 }} #} é\0", "${#x} 2 #} é\0"),
        ("file{{ 's' if item.items | length > 5 }}", "file"),
        ("{% for item in item.items %}{{ loop.index }}:{{ item }} {% endfor %}{{ item.tag }}", "1:1 2:2 <b>"),
        ("{% for clé, n in item.map.items() if n > 1 -%}\n {{ clé }} \n{%- endfor %}", "a"),
        ("{% set n = 2 %}{% if n > 2 %}a{% elif n > 1 %}b{% else %}c{% endif %}", "b"),
        ("{% raw %}${{ github.sha }}{% endraw %}", "${{ github.sha }}"),
        ("say {{ steps.my-step.output }}", "say {{ item }}"),
    ],
)
def test_text(source, text):
    assert render(source) == text


def test_strings_and_keys_inside_a_value_are_rendered():
    assert render({"a": [1, "{{ item.items }}"], "{{ item.zero }}": "{{ 1 + 1 }}"}) == {"a": [1, [1, 2]], "0": 2}
    with pytest.raises(TemplateError, match="key '0' twice"):
        render({"0": 1, "{{ item.zero }}": 2})


@pytest.mark.parametrize(
    "shape",
    [
        "X",
        "[X]",
        "{'k': X}",
        "X | length",
        "X | tojson",
        "X is none",
        "X == 1",
        "1 if X else 2",
        "X | join",
        "X.deeper",
    ],
)
def test_a_misspelt_key_is_always_an_error(shape):
    tag = f"{{{{ {shape.replace('X', 'item.itmes')} }}}}"
    for source in (tag, f"text {{{{ 1 + 1 }}}} {tag}"):
        with pytest.raises(TemplateError) as caught:
            render(source)
        assert str(caught.value) == f"{tag}: item has no key 'itmes'; did you mean 'items'?"


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("itme", "unknown name 'itme'; did you mean 'item'?"),
        ("item.map.keys", "item.map has no key 'keys'"),
        ("item.none.files | length", "item.none is null"),
        ("item.items[5]", "has 2 items"),
        ("[[] | first]", "has no value"),
        ("[[]] | map('first')", "has no value"),
        ("item.rows | map(attribute='a') | sum", "item 1 has no key 'a'"),
        ("item.rows | selectattr('b')", "item 0 has no key 'b'"),
        ("item.rows | sort(attribute='a')", "item 1 has no key 'a'"),
        ("item.zero > 0", "cannot compare the text '0' with the number 0"),
        ("['0.1'] | select('gt', 0.5)", "cannot compare the text '0.1' with the number 0.5"),
        ("item.none is lt 3", "cannot compare null"),
        ("'1,000' | int", "the text '1,000' is not a number"),
        ("('a ' * 10**5) | wordwrap(1, wrapstring='a' * 10**6)", "up to 200 characters"),
        ("('a' * 10**7) | wordwrap(1)", "more work or memory"),
        ("('%(a)s' * 10**5) | format(a='a' * 10**6)", "more work or memory"),
        ("'%*d' | format(10**10, 1)", "does not take the field"),
        ("('a' * 10**7).strip('b' * 10**7 ~ 'a')", "up to 200 characters"),
        ("1 / 0", "unable to calculate"),
        ("1e308 * 10", "JSON"),
        ("'a' * 10**10", "more work or memory"),
        ("range(10**9)", "too many elements"),
        ("['a' * 10**5] * 10**5", "not a list"),
        ("range(10**5) | join('a' * 10**5)", "more work or memory"),
    ],
)
def test_faults_when_rendering(expression, cause):
    template = Template(f"{{{{ {expression} }}}}")
    with pytest.raises(TemplateError) as caught:
        template.render(CONTEXT)
    assert cause in str(caught.value)
    assert expression in str(caught.value)


@pytest.mark.parametrize(
    "source",
    [
        "{% for a in range(100000) %}{% for b in range(100000) %}{% endfor %}{% endfor %}",
        "{% for a in range(100000) %}" + "x" * 100_000 + "{% endfor %}",
        "{% set a = 'x' * 100000 %}" + "{% set a = [a, a] %}" * 60,
        ["{{ item }}"] * 1_000,
    ],
    ids=["loops", "text", "doubling", "repeats"],
)
def test_work_is_bounded(source):
    with pytest.raises(TemplateError, match="more work or memory"):
        Template(source).render({"item": "x" * 1024**2})


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ item | lenght }}", "unknown filter 'lenght'; did you mean 'length'?"),
        ("{{ item | map('uper') }}", "did you mean 'upper'?"),
        ("{{ item is defnied }}", "unknown test 'defnied'; did you mean 'defined'?"),
        ("{{ item.clear() }}", "unknown method 'clear'"),
        ("{{ debug() }}", "unknown function"),
        ("{{ item", "expected '}}'"),
        ("{{ }}", "expected a value"),
        ("{% if item %}", "no {% endif %}"),
        ("{% if item %}{% endfor %}", "{% endif %} first"),
        ("printf {%s}", "{% raw %}"),
        ("{% include 'x' %}", "unknown statement"),
        ("{{ steps[item].output }}", "name one step"),
        ("{{ steps | length }}", "name one step"),
        ("{{ " + "[" * 500 + " }}", "nested more than"),
        ("{{ " + "1+" * 5_000 + "1 }}", "longer than"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_when_compiling(source, cause):
    with pytest.raises(TemplateError) as caught:
        Template({"a": [0, source]})
    assert cause in str(caught.value)
    assert caught.value.where == ("a", 1)


STEP_FIELDS = ("output", "summary", "files", "state", "error", "commit")


@pytest.mark.parametrize(
    ("source", "reads", "whole"),
    [
        ("steps.a.output", set(), None),
        ("{{ steps['a-b'].output }}\n", {("steps", "a-b", "output")}, ("steps", "a-b", "output")),
        ("{{ steps.a.output.x }}", {("steps", "a", "output")}, None),
        ("{{ steps.a }}", {("steps", "a", f) for f in STEP_FIELDS}, None),
        ("{{ inputs.n }}", {("inputs", "n")}, ("inputs", "n")),
        ("{{ inputs[item] }}", {("inputs",), ("item",)}, None),
        (["{{ item }}"], {("item",)}, None),
        (" {{ item }}", {("item",)}, None),
        ("{{ output[index:] ~ run.id ~ other }}", {("output",), ("index",), ("run",), ("other",)}, None),
        ("{% for item in files %}{{ item }} {{ 'steps.a.output' }}{% endfor %}", {("files",)}, None),
        ("{% set item = item %}{{ item }}", {("item",)}, None),
    ],
)
def test_reads(source, reads, whole):
    template = Template(source)
    assert (template.reads, template.whole) == (reads, whole)


def test_plain_paths_copy_nothing_and_need_no_minijinja():
    assert render({"a": "{{ item.rows }}"})["a"] is ITEM["rows"]
    script = (
        "import sys; from waybill.core.templates import Template;"
        "template = Template(['a', '{{ item.a }}', 'n={{ item.a }}']);"
        "print(template.render({'item': {'a': 1}}), 'minijinja' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], env={}, capture_output=True, text=True, check=True)
    assert result.stdout == "['a', 1, 'n=1'] False\n"


def test_minijinja_has_every_listed_filter_and_test():
    assert [name for name in FILTERS if not minijinja.eval_expr("name is filter", name=name)] == []
    assert [name for name in TESTS if not minijinja.eval_expr("name is test", name=name)] == []


def test_a_filter_whose_work_has_no_bound_cannot_be_mapped():
    with pytest.raises(TemplateError, match="map cannot apply batch"):
        Template("{{ [[1]] | map('batch', 10**9) }}")
