"""Fan-out, review, people, budget and limit options, as people type them."""

import pytest
from waybill.contracts.errors import Refused
from waybill.files import load_plan, parse_plan

STEP = "steps:\n  - id: a\n"
TEAM = "agents:\n  echo: {command: [cat]}\n"

WHOLE = """\
name: review
inputs:
  folder: {default: .}          # type: string (default), number, boolean, json, or file (uploaded by hash)
budget: {cost_usd: 3, tokens: 200000, timeout: 15m}
steps:
  - id: scan
    agent: scanner
    input: {path: "{{ inputs.folder }}"}
  - id: notes
    agent: writer
    for_each: "{{ steps.scan.output.files }}"     # the step's output is a list, in input order
    input: "Describe {{ item }}"
    max_attempts: 3
    timeout: 2m
  - id: fix
    agent: coder
    wait_for: [scan]            # default: the previous step; [] starts at once
    when: "{{ steps.scan.output.errors > 0 }}"
    requires: [edit]
    input: Fix the errors.
    accept:
      - expect: "{{ output | length > 0 }}"       # also: schema, files
      - agent: tests
    on_failure: abort_plan      # continue | ask_commander (the default)
  - id: ok
    agent: user                 # with no form, an approval: deny fails it
    wait_for: [notes, fix]
    input: Ship it?
output: "{{ steps.notes.output }}"                # default: the last step's output
agents:
  scanner:
    python: tools:scan            # module:function, importable from the team file's folder
    concurrency: 8                # attempts at once in each worker
  tests:
    command: [pytest, -q]         # never a shell
  writer: {python: tools:write}
  coder: {python: tools:code, capabilities: [read, edit], env: [NPM_TOKEN]}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def loaded(text):
        (tmp_path / "plan.yaml").write_text(text)
        file = load_plan((tmp_path / "plan.yaml").relative_to(tmp_path))
        file.check_team(file.team)
        assert parse_plan(file.graph.data).hash == file.graph.hash  # as a fleet gets it
        return file

    return loaded


def one_step(options):
    lines = options.split("; ")
    agent = [] if any(line.startswith("agent:") for line in lines) else ["agent: echo"]
    return STEP + "".join(f"    {line}\n" for line in [*lines, *agent]) + TEAM


def test_a_whole_plan(load):
    graph = load(WHOLE).graph
    assert (graph.plan.budget.timeout, graph.nodes["ok"].needs) == (900, ("notes", "fix"))


@pytest.mark.parametrize(("typed", "share"), [("5%", 0.05), ("2.5 %", 0.025), ("0.10", 0.1), ("0", 0), ("100%", 1)])
def test_shares(load, typed, share):
    assert load(one_step(f"tolerate: {typed}; for_each: [1]")).graph.nodes["a"].spec.tolerate == share


def test_money_rates_keys_and_priorities(load):
    team = "  api: {command: [cat], limit: {rate: 60/m}, keys: gpu}\nlimits:\n  gpu: {rate: 5 / 10s, concurrency: 2}\n"
    file = load(one_step("budget: {cost_usd: 0.30, timeout: 1h30m}; keys: db; priority: -5") + team + "serial: true\n")
    spec, agent = file.graph.nodes["a"].spec, file.team.agents["api"]
    assert (spec.budget.cost_usd, spec.budget.timeout, spec.keys, spec.priority) == (0.3, 5400, ["db"], -5)
    assert (agent.limit.rate, agent.keys, file.graph.plan.serial) == ("60/m", ["gpu"], True)


def test_a_forms_default_has_its_fields_type(load):
    fields = "a: {type: number, default: 9.50}, b: {default: 1.10}, c: {choices: [1, 2], default: 2}"
    fields += ", d: {choices: [true, false], default: true}, e: {type: boolean, default: false}, f: {default: null}"
    form = load(one_step(f"agent: user; form: {{{fields}}}")).graph.nodes["a"].spec.form
    assert [field.default for field in form.values()] == [9.5, "1.10", "2", "true", False, None]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("tolerate: 5%", "'tolerate' needs 'for_each'"),
        ("tolerate: 1; for_each: [1]", "a share of the items, not a count"),
        ("tolerate: 5; for_each: [1]", "a share of the items, not a count"),
        ("tolerate: few; for_each: [1]", "write it like 5%"),
        ("max_parallel: 0; for_each: [1]", "at least 1"),
        ("item_budget: {calls: 1}", "needs 'for_each'"),
        ("max_rounds: 3", "add 'accept'"),
        ("decider: echo", "another agent must decide"),
        ("decider: ehco", "did you mean 'echo'"),
        ("decider: user; on_failure: continue", "nobody is asked"),
        ("stop: [{when: done, reason: x}]", "one expression"),
        ('stop: [{when: "{{ output }}"}]', "'reason' is missing"),
        ("form: {a: {}}", "only 'agent: user'"),
        ("form: {a: {type: int}}; agent: user", "unknown value 'int'"),
        ("form: {a: number}; agent: user", "a map with keys such as type"),
        ("form: {a: {choices: [x], default: y}}; agent: user", "not one of its choices"),
        ("form: {a: {}}; fallback: defaults; agent: user", "needs a 'default'"),
        ("fallback: skip; agent: user", "silence never approves"),
        ("fallback: approve; agent: user", "unknown value 'approve'"),
        ("wait_timeout: 1 week", "not a duration"),
        ("budget: {cost: 1}", "did you mean 'cost_usd'"),
        ("budget: {cost_usd: $3}", "number"),
        ("budget: {tokens: 200k}", "a whole number"),
        ("budget: {cost_usd: 0}", "more than 0"),
        ("priority: high", "a whole number"),
        ('keys: ["{{ itme }}"]', "unknown name 'itme'"),
    ],
)
def test_a_fault_in_a_step_names_its_line_and_cause(load, options, cause):
    with pytest.raises(Refused) as caught:
        load(one_step(options))
    (message,) = str(caught.value).splitlines()
    assert message.startswith("plan.yaml:3: ") and cause in message


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("limits: {api: {rate: 60}}", "write it like 10/s, 60/m"),
        ("limits: {api: {rate: 0/s}}", "not a rate"),
        ("policy: {notify: example.com/hook}", "http"),
        ("policy: {aprove: [send]}", "did you mean 'approve'"),
        ("serial: yes", "true or false"),
    ],
)
def test_a_fault_at_the_top_names_its_line_and_cause(load, line, cause):
    with pytest.raises(Refused) as caught:
        load(f"{one_step('title: x')}{line}\n")
    (message,) = str(caught.value).splitlines()
    assert message.startswith("plan.yaml:7: ") and cause in message
