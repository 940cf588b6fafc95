"""Data and job files as people save them, and the CSV that they get back."""

import csv
import io
import json
import sys

import pytest
from waybill.batches.code import code_of
from waybill.batches.loading import load_job
from waybill.batches.reading import DataFile
from waybill.batches.verdicts import Verdict
from waybill.batches.writing import harmless, write_csv
from waybill.contracts.errors import Refused
from waybill.contracts.team import AgentSpec

from tests.repos.support import write


def texts(tmp_path, content, name="data.csv", column="text", encoding="UTF-8"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    data = DataFile(tmp_path / name, column, encoding)
    return [cells[data.place_of(data.column)] for _, cells in data.rows]


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"a, b"\n2,é\n',
        '\ufeffid,text\r\n1,"a, b"\r\n2,é',
        'id,text\r1,"a, b"\r2,é\r',
        "id;text\n1;a, b\n2;é\n",
        "id\ttext\n1\ta, b\n2\té\n",
        "sep=^\nid^text\n1^a, b\n2^é\n",
        '\n,\nid,text\n\n1,"a, b"\n , \n2,é\n\n',
        'Text\nExported, by me\n\nid, Text \n1,"a, b"\n2,é\n',
        'id,text,note\n1,"a, b"\n2,é,x,,\n',
        "text\na, b\né\n",
        'text\n"a, b"\né\n',
    ],
)
def test_tables(tmp_path, content):
    assert texts(tmp_path, content) == ["a, b", "é"]


def test_other_forms(tmp_path):
    long = "x\r\n" * 100_000
    assert texts(tmp_path, f'id,text\n1,"{long}"\n') == [long]
    assert texts(tmp_path, "id,text\n1,é €\n".encode("cp1252"), encoding="cp1252") == ["é €"]
    assert texts(tmp_path, "id\ttext\r\n1\té\r\n".encode("utf-16"), "data.txt", encoding="utf-16") == ["é"]
    assert texts(tmp_path, 'a, "b\r\n\r\nc\u2028d', "data.txt", column=None) == ['a, "b', "c\u2028d"]
    assert texts(tmp_path, '\ufeff{"id": 1, "text": "a"}\n\n{"text": 2, "x": [1]}\n', "data.jsonl") == ["a", "2"]
    assert texts(tmp_path, '\n[\n {"id": 1, "text": "a"},\n {"text": "b"}\n]\n', "data.json") == ["a", "b"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"id,text\n" + b"1,a\n" * 9000 + b"2,caf\xe9\n", {}, r"data.csv:9002: the file is not UTF-8.*--encoding"),
        ("id,text\n".encode("utf-16-le"), {}, r"data.csv:1: .*--encoding"),
        ("id,text\n", {"encoding": "klingon"}, "'klingon' is unknown"),
        ('id,text\n1,"a\nb"\n2,"open\n3,c\n', {}, "data.csv:4: a quote"),
        ("id,text\n1,a\n2,a, b\n", {}, "data.csv:3: the row has 3 cells and the header 2"),
        ("Title\nid;message\n1;a\n", {"column": "mesage"}, "did you mean 'message'"),
        ("id,kind,body\n1,text,a\n", {}, "no column 'text'; known: body, id, kind"),
        ("text,text\na,b\n", {}, "2 columns called 'text'"),
        ('{"text": "a"}\n["b"]\n', {"name": "d.jsonl"}, "d.jsonl:2: each line, or each item of a list, must be"),
        ('{"text": "a"}\n{"text": \n', {"name": "d.jsonl"}, "d.jsonl:2: JSON Lines has one object"),
        ('\n[{"text": "a"},\n]', {"name": "d.json"}, "d.json:3: this is no JSON list"),
        ("[" + '{"text": "a"},\n' * 300_000, {"name": "d.json"}, "d.json:1: a JSON list may have 4,000,000"),
        (json.dumps(dict.fromkeys(range(16_385))), {"name": "d.jsonl"}, "more than 16,384 different keys"),
        ('id,text\n1,"' + ("x" * 999 + "\n") * 4_001, {}, "data.csv:2: a cell has over 4,000,000"),
        ("x" * 4_000_001, {}, "data.csv:1: the line has more than"),
        ("", {}, "is empty"),
        ("```csv\ntext\na\n```\n", {}, "Markdown fence"),
    ],
    ids=range(17),
)
def test_refusals(tmp_path, content, options, message):
    with pytest.raises(Refused, match=message):
        texts(tmp_path, content, **options)


def test_formulas_are_disarmed_and_numbers_are_not():
    for cell in ("=1+1", "+A1", "-1+1", "@SUM(A1)", " =x", "\t1", "\r1", "\n=x", "-2+3+cmd|' /C calc'!A0", "- a list"):
        assert harmless(cell) == f"'{cell}"
    for cell in ("-5", "-1,234.50", "-1.234,5", "+3", "-1e-5", "-.5", "-12%", "-$4", "-", "a=b", ""):
        assert harmless(cell) == cell


def test_the_output():
    target, verdict = io.BytesIO(), Verdict("labelled", "=why()", ["a", "b"], 0.5, "s")
    notes = write_csv(target, ["=x", "Label", "z"], [(["-1", "x" * 40_000], verdict)], ";")
    assert target.getvalue().startswith(b"\xef\xbb\xbf")
    assert list(csv.reader(io.StringIO(target.getvalue().decode("utf-8-sig")), delimiter=";")) == [
        ["'=x", "Label", "z", "label_2", "reason_2", "confidence_2", "status_2", "stage_2"],
        ["-1", "x" * 40_000, "", "a; b", "'=why()", "0,5", "labelled", "s"],
    ]
    assert "32,767 characters" in notes[0]


JOB = "taxonomy:\n  name: t\n  version: 2\n  labels: [yes, no]\n"


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("agent: a\npromt: x", r"job.yaml:6: promt: .*did you mean 'prompt'"),
        ("prompt: x", "needs an 'agent'"),
        ("stages:\n- agent: a\n- agent: a", r"job.yaml:7: stages\[1\]: an earlier stage"),
        ("agent: a\nfor_each: [1]", "job.yaml:6: for_each: a job does not take"),
        ("stages:\n- agent: a\n  accept:\n  - expect: '{{ outptu }}'", r"job.yaml:8: stages\[0\].accept\[0\].expect"),
        ("  migrate: {1: {maybe: yse}}\nagent: a", "job.yaml:5: .*did you mean 'yes'"),
        ("  migrate: {2: {maybe: yes}}\nagent: a", "job.yaml:5: .*below 2"),
        ("agent: a\nbatch: {items: 5001}", "job.yaml:6: batch.items: it must be at most 5000"),
        ("agent: a\nsources: [gone.py]", "job.yaml:6: sources: gone.py cannot be read"),
    ],
)
def test_faults_in_a_job_file(tmp_path, rest, message):
    (tmp_path / "job.yaml").write_text(JOB + rest)
    with pytest.raises(Refused, match=message):
        load_job(tmp_path / "job.yaml")


@pytest.mark.parametrize(
    ("agent", "found"),
    [
        ({"python": "pkg.main:label"}, "pkg/__init__.py pkg/main.py pkg/words.py shared.py"),
        ({"command": [sys.executable, "-m", "shared"]}, "shared.py"),
        ({"command": [sys.executable, "bin/run.py", "--log", "calls.log"]}, "bin/beside.py bin/run.py"),
        ({"command": ["./label", "x" * 5_000]}, "label"),
        (
            {"model": "openai:any", "tools": ["read", "shared:look"], "skills": ["skills"]},
            "shared.py skills/a/SKILL.md",
        ),
    ],
)
def test_an_agents_code_is_what_it_runs_and_what_that_imports_from_the_folder(tmp_path, agent, found):
    files = {"pkg/main.py": "import json\nfrom . import words", "pkg/words.py": "def f():\n  from shared import x"}
    others = "pkg/__init__.py pkg/unused.py shared.py bin/beside.py calls.log label skills/a/SKILL.md"
    write(tmp_path, files | {"bin/run.py": "import beside"} | dict.fromkeys(others.split(), ""))
    paths = code_of(AgentSpec.model_validate(agent), tmp_path)
    assert sorted(str(path.relative_to(tmp_path)) for path in paths) == found.split()
