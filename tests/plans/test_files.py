import json

import pytest
from waybill.contracts.errors import Refused
from waybill.contracts.limits import MAX_PLAN_BYTES
from waybill.files import load_plan, load_team, parse_plan, parse_team

STEP = "steps:\n  - id: a\n    agent: echo\n"
PLAN = f"""\
{STEP}    input: |
      Grüße 😀
      {{{{ run.id }}}}
agents:
  echo: {{command: [cat]}}
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def written(content, name="plan.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return (tmp_path / name).relative_to(tmp_path)

    return written


def refusal(load, source):
    with pytest.raises(Refused) as caught:
        load(source)
    return str(caught.value)


@pytest.mark.parametrize(
    "content",
    ["\ufeff" + PLAN, PLAN.replace("\n", "\r\n"), PLAN.rstrip(), f"%YAML 1.2\n---\n{PLAN}---\n", f"# note\n\n{PLAN}\n"],
)
def test_a_file_means_the_same_however_it_was_saved(write, content):
    assert load_plan(write(content, "my plan.yaml")).graph.hash == load_plan(write(PLAN)).graph.hash


@pytest.mark.parametrize("options", [{}, {"indent": "\t"}, {"ensure_ascii": False, "separators": (",", ":")}])
def test_json(write, options):
    data = {"steps": [{"id": "a", "agent": "b", "input": ["😀\u2028\x85\x7f\t\\ud83d\\ude00 #1", 1e16, "1.10", None]}]}
    assert load_plan(write(json.dumps(data, **options), "plan.json")).graph.data == data


@pytest.mark.parametrize("word", ["no", "on", "true", "1.10", "12:30", "0123", "1e3", "2024-01-02", "5"])
def test_text_fields_keep_their_spelling(write, word):
    inputs = f"inputs:\n  v:\n    type: string\n    default: {word}\n"
    file = load_plan(write(f"{STEP}    title: {word}\n{inputs}agents:\n  echo:\n    command: [echo, {word}]\n"))
    assert file.graph.nodes["a"].spec.title == file.graph.plan.inputs["v"].default == word
    assert file.team.agents["echo"].command == ["echo", word]


def test_words_in_free_form_values(write):
    words = "[no, on, 0123, 12:30, 2024-01-02, +49, http://a/b?c, 3, -0.5, 2.0, 1e-5, 0.00001, true, null, {007: }]"
    source = load_plan(write(f"{STEP}    input: {words}\n")).graph.nodes["a"].input.source
    texts = ["no", "on", "0123", "12:30", "2024-01-02", "+49", "http://a/b?c"]
    assert repr(source) == repr([*texts, 3, -0.5, 2.0, 1e-5, 1e-5, True, None, {"007": None}])


def test_numbers_lone_words_and_merges(write):
    plan = "steps:\n- &first {id: 01, agent: x, timeout: 0.50, requires: edit}\n- {<<: *first, id: no, wait_for: 01}\n"
    second = load_plan(write(plan)).graph.nodes["no"]
    assert (second.needs, second.spec.timeout, second.spec.requires) == (("01",), 0.5, ["edit"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("input: 1.10", 'write 1.1 for the number, or "1.10" in quotes'),
        ("input: {commit: 1234e56}", "could be a number or text"),
        ("input: {{ run.id }}", "put the whole value in quotes"),
        ("input: {{ run.id }} and more", "put the whole value in quotes"),
        ("input: {a: run {{ run.id }}}", "put the whole value in quotes"),
        ("input: Fix issue #12", "YAML drops ' #'"),
        ("input: {text: one, two}", "'two' has no value"),
        ("input: Note: this", "in quotes"),
        ('input: "C:\\Users"', "single quotes"),
        ('input: "open', "quoted scalar"),
        ("input: *.py", "in quotes"),
        ("input: &a [*a]", "names no earlier anchor"),
        ("input: !!binary aGk=", "tags such as !!binary"),
        ("input: a\u2028b", "U+2028"),
        ("input: \x1b", "U+001B"),
        ('input: "{{ \\e }}"', "{{ \\x1b }}"),
        ("input: " + "[" * 150 + "]" * 150, "nested more than 100"),
        ("\tinput: a", "indented with a tab"),
        ("\xa0\xa0input: a", "indented with U+00A0"),
        ("agent: other", "'agent' is repeated; it is also on line 3"),
        ("wait_for: b, c", "write it as a list: [b, c]"),
        ("wait_for:", "it has no value"),
        ("accept: {agent: b}", "begin each item with '- '"),
        ("max_attempts: 0", "it must be at least 1, not 0"),
        ("max_attempts: true", "it takes a whole number"),
        ("timeout: 12:30", "not a duration"),
        ("on_failure: abort", "did you mean 'abort_plan'?"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_fault_names_its_line_and_cause(write, line, cause):
    (message,) = refusal(load_plan, write(f"{STEP}    {line}\n")).splitlines()
    assert message.startswith("plan.yaml:4: ")
    assert cause in message


def test_all_faults_at_once_in_the_order_of_their_lines(write):
    plan = f"""{STEP}  - id: b
    agnet: echo
  - id: a
    agent: echo
agents:
  user: {{python: "a:b"}}
  tests:
    command: pytest -q
"""
    assert refusal(load_plan, write(plan)).splitlines() == [
        "plan.yaml:5: steps[1].agnet: unknown key 'agnet'; did you mean 'agent'?",
        "plan.yaml:6: steps[2].id: an earlier step has the id 'a' too",
        "plan.yaml:9: agents.user: 'user' is the name of a built-in agent; choose another",
        "plan.yaml:11: agents.tests.command: write it as a list (no shell is involved): [pytest, -q]",
    ]


BOMB = "a0: &a0 [" + "x" * 1000 + "]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# nothing\n", "plan.yaml: the file is empty"),
        (f"```yaml\n{STEP}```\n", "plan.yaml:1: this is a Markdown fence"),
        (f"name:\xa0a\n{STEP}", "plan.yaml:1: a no-break space"),
        (f"name: a\ngoal:\xa0b\n{STEP}", "plan.yaml:2: a no-break space"),
        ("- a\n", "it takes a map"),
        ("name: a\n", "the key 'steps' is missing"),
        ("agents: {}\n", "it is a team file"),
        (STEP + "agent: {}\n", "did you mean 'agents'?"),
        (STEP + "inputs: {dry: {default: false}}\n", "add 'type: boolean'"),
        (f"{STEP}---\n{STEP}", "plan.yaml:5: a second document"),
        (PLAN.encode("utf-16"), "plan.yaml:1: the file is not UTF-8"),
        (STEP.encode() + b"# caf\xe9", "plan.yaml:4: the file is not UTF-8"),
        ('{"steps": [],\n"steps": []}', "plan.yaml:2: the key 'steps' is repeated"),
        (STEP + "output:\n  " + BOMB.replace("\n", "\n  "), "with any aliases written out"),
        ("#" * (MAX_PLAN_BYTES + 1), "larger than 8 MiB"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_faults_of_a_whole_file(write, content, cause):
    assert cause in refusal(load_plan, write(content))


def test_what_is_not_a_readable_file(write, tmp_path):
    assert "no such file" in refusal(load_team, tmp_path / "gone.yaml")
    assert "this is a folder" in refusal(load_plan, tmp_path)
    assert refusal(load_plan, write('{\n"steps": [1 2]}', "plan.json")).startswith("plan.json:2: not valid JSON")


def test_a_plan_file_can_be_its_own_team_file(write):
    file = load_plan(write(PLAN))
    assert file.team == load_team(file.path) == parse_team({"agents": {"echo": {"command": ["cat"]}}})
    assert "agents" not in file.graph.data
    file.check_team(file.team)
    other = load_team(write("agents:\n  echoes: {python: 'a:b'}\n", "team.yaml"))
    assert (
        refusal(file.check_team, other) == "plan.yaml:3: steps[0].agent: unknown agent 'echo'; did you mean 'echoes'?"
    )
    assert load_plan(write(STEP)).team is None
    assert "not a team file" in refusal(load_team, write(STEP))


def test_data_gets_the_same_messages_less_the_lines():
    assert refusal(parse_plan, {"steps": [{"id": "a", "agnet": "b"}]}) == (
        "steps[0].agnet: unknown key 'agnet'; did you mean 'agent'?"
    )
    steps = [{"id": "a", "agent": "b"}]
    assert "may not hold 'agents'" in refusal(parse_plan, {"steps": steps, "agents": {}})
    assert "not a JSON number" in refusal(parse_plan, {"steps": steps, "output": float("nan")})
    assert "surrogate" in refusal(parse_plan, {"steps": steps, "output": {"\ud83d": 1}})
    assert (
        refusal(parse_team, {"agents": {"a": {}}}) == "agents.a: an agent needs exactly one of "
        "'python', 'command', 'model', 'cli', 'a2a', 'interactive' and 'external'"
    )
