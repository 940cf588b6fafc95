import pytest
from waybill.contracts.errors import Invalid
from waybill.contracts.limits import MAX_PLAN_STEPS, MAX_PROBLEMS
from waybill.contracts.plan import Plan
from waybill.core.graph import compile_plan


def step(id, **options):
    return {"id": id, "agent": "doer", **options}


def group(id, *steps, **options):
    return {"id": id, "for_each": [1], "steps": list(steps), **options}


def graph(*steps, **keys):
    return compile_plan(Plan.model_validate({"steps": list(steps), **keys}))


def problems(*steps, **keys):
    with pytest.raises(Invalid) as caught:
        graph(*steps, **keys)
    return [str(problem) for problem in caught.value.problems]


def test_a_step_waits_for_the_previous_one_and_for_all_that_it_names():
    nodes = graph(
        step("a"),
        step("b", wait_for=[]),
        step("c", input="{{ steps.a.output }}"),
        step("d", wait_for=["a", "a"], accept=[{"expect": "{{ output == steps.c.output }}"}]),
    ).root.children
    assert {id: node.needs for id, node in nodes.items()} == {"a": (), "b": (), "c": ("b", "a"), "d": ("a", "c")}
    assert nodes["a"].successors == ("c", "d")
    assert list(nodes["d"].expects) == [0]


def test_a_group_waits_for_the_outer_steps_that_its_steps_name():
    inner = group("inner", step("deep", input="{{ [steps.a.output, steps.b.output, item, index] }}"), wait_for=[])
    nodes = graph(step("a"), step("b"), group("g", step("b"), inner, wait_for=[], on_failure="continue")).nodes
    assert list(nodes) == ["", "a", "b", "g", "g.b", "g.inner", "g.inner.deep"]
    assert [nodes[key].needs for key in ("g", "g.inner", "g.inner.deep")] == [("a",), ("b",), ()]
    assert [nodes[key].on_failure for key in ("a", "g.inner.deep")] == ["ask_commander", "continue"]


def test_a_null_that_was_given_differs_from_none_given():
    compiled = graph(step("a"), step("b", input=None, when=False), output=None)
    assert compiled.nodes["a"].input is None
    assert compiled.nodes["b"].input.render({}) is None
    assert compiled.nodes["b"].when.render({}) is False
    assert compiled.output is not None
    assert graph(step("a")).output is None


def test_the_hash_ignores_the_order_of_the_plans_own_keys():
    first = graph({"id": "a", "agent": "x", "timeout": "1m"}, inputs={"p": {}, "q": {}})
    assert graph({"timeout": 60, "agent": "x", "id": "a"}, inputs={"q": {}, "p": {}}).hash == first.hash
    assert compile_plan(Plan.model_validate(first.data)).hash == first.hash
    assert graph({"id": "a", "agent": "y", "timeout": "1m"}, inputs={"p": {}, "q": {}}).hash != first.hash


@pytest.mark.parametrize(
    ("faulty", "start"),
    [
        (step("scan"), "id: an earlier step has the id 'scan'"),
        (step("x", wait_for=["sacn"]), "wait_for.0: unknown step 'sacn'; did you mean 'scan'?"),
        (step("x", input={"k": "{{ steps.scan.outptu }}"}), "input.k: steps.scan: unknown field 'outptu'; did you"),
        (step("x", input="{{ inputs.foldr }}"), "input: unknown input 'foldr'; did you mean 'folder'?"),
        (step("x", input="{{ inputs.folder-1 }}"), "input: unknown input 'folder-1'; to subtract"),
        (step("x", input="{{ scan.output }}"), "input: unknown name 'scan'; did you mean steps.scan?"),
        (step("x", input="{{ run.name }}"), "input: run: unknown field 'name'"),
        (step("x", input="{{ item }}"), "input: 'item' exists only"),
        (step("x", for_each=[1], when="{{ index > 0 }}"), "when: 'index' exists only"),
        (step("x", input="{{ output }}"), "input: 'output' exists only in an 'expect'"),
        (step("x", input="{{ steps.x.output }}"), "input: step 'x' cannot wait for itself"),
        (step("x", when="steps.scan.output"), "when: it must be one expression"),
        (step("x", when="{{ 1 }} > 2"), "when: it must be one expression"),
        (step("x", for_each="a, b"), "for_each: it must be one expression"),
        (step("x", files=["data.csv"]), "files.0: it must be one expression"),
        (step("x", files={"../a": "{{ inputs.folder }}"}), "files.../a: '../a' is not a relative path"),
        (step("x", accept=[{"expect": "output"}]), "accept.0.expect: it must be one expression"),
        (step("x", accept=[{}]), "accept.0: a check needs one of"),
        (step("x", accept=[{"agent": "b", "files": ["a"]}]), "accept.0: a check has one kind"),
        (step("x", accept=[{"files": []}]), "accept.0.files: it is empty"),
        (step("x", accept=[{"files": ["{{ item }}"]}]), "accept.0.files.0: a pattern is not a template"),
        (step("x", accept=[{"schema": {"type": "text"}}]), "accept.0.schema: not a valid JSON Schema"),
        (step("x", accept=[{"agent": "doer"}]), "accept.0.agent: 'doer' does this step"),
        ({"id": "x"}, " step 'x' needs an 'agent'"),
        (group("x", step("y"), agent="doer"), "agent: a step has either"),
        (group("x", step("y"), for_each=None), "steps: 'steps' needs 'for_each'"),
        (group("x"), "steps: it needs at least one step"),
        (group("x", step("y"), timeout=5), "timeout: 'timeout' has no effect on a group"),
        (group("x", step("y", wait_for=["x"])), "steps.0.wait_for.0: step 'y' is part of 'x'"),
    ],
)
def test_refused(faulty, start):
    (problem,) = problems(step("scan"), faulty, inputs={"folder": {}})
    assert problem[len("steps.1.") :].startswith(start)


def test_all_faults_come_at_once():
    found = problems(group("g", step("a")), inputs={"n": {"type": "number", "default": "3"}}, output="{{ steps.a }}")
    assert found == [
        "inputs.n.default: its type is number, so it takes a number, not the text '3'",
        "output: step 'a' runs for each item of 'g'; from outside, name 'g'",
    ]
    assert len(problems(*({"id": f"s{n}"} for n in range(500)))) == MAX_PROBLEMS + 1


def test_a_cycle_is_shown():
    assert problems(step("a", input="{{ steps.c.output }}"), step("b"), step("c", wait_for=["b"])) == [
        "steps.0.input: steps wait for each other in a cycle: a → c → b → a. "
        "With no 'wait_for', 'b' waits for the step before it"
    ]


def test_the_longest_chain():
    chain = [step(f"s{n}") for n in range(MAX_PLAN_STEPS)]
    assert graph(*chain).nodes["s19999"].needs == ("s19998",)
    assert "s0 → s19999 → " in problems(step("s0", wait_for=["s19999"]), *chain[1:])[0]
    assert f"the limit is {MAX_PLAN_STEPS}" in problems(group("g", *chain))[0]
