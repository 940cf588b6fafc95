"""One run is exported once; each test spoils its own copy."""

import hashlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from waybill import Agent, Check, Plan, Refused, RunFailed, Step, Waybill, check_export

from tests.cli.support import ODD, project_in
from tests.servers import clean_environment

HOSTILE = f"``` | \\| `` <img src=x> [a](b) ![c](d) @someone\n# title\n````\n</details> {ODD}"
CHANCE = {"sha256": "ab" * 32, "size": 1}


def make(_, ctx):
    (ctx.out / "data").write_bytes(b"one\r\ntwo\r\n")
    (ctx.out / "unix.txt").write_bytes(b"one\ntwo\n")
    ctx.effect(HOSTILE[:60].replace("\0", ""), lambda: [1e22, 1e-7, 2**70, CHANCE])
    return "é" * 70_000


def fail(given, ctx):
    raise ValueError(f"{given} with {(ctx.folder / 'unix.txt').read_text()!r}")


AGENTS = {"make": make, "fail": fail, "echo": lambda value: value}
TEAM = {"agents": {"judge": {"command": ["sh", "-c", "cat > /dev/null; echo all is well"]}}}
PLAN = {
    "name": HOSTILE,
    "inputs": {"text": {}, "least": {"type": "number", "default": 2}, "file": {"type": "file"}},
    "on_failure": "continue",
    "steps": [
        {"id": "make", "agent": "make", "accept": [{"agent": "judge"}]},
        {
            "id": "each",
            "agent": "echo",
            "for_each": [1, 2],
            "accept": [{"expect": "{{ output + item > inputs.least }}"}, {"expect": "{{ steps.make.state != '' }}"}],
        },
        {"id": "fail", "agent": "fail", "input": "{{ inputs.text }}", "files": ["{{ steps.make.files }}"]},
    ],
    "output": "{{ inputs.text }}",
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    (folder / "given").write_text("a file input")
    with Waybill(AGENTS, team=TEAM, home=folder / ".waybill") as waybill:
        waybill.run(PLAN, {"text": HOSTILE, "file": folder / "given"}, id="r")
        return waybill.export("r", folder / "out")


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original.folder, tmp_path / "copy")


def evidence(content):
    return f"evidence/{hashlib.sha256(content).hexdigest()}"


def git(folder, *words):
    settings = ["-c", "core.autocrlf=true", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    subprocess.run(["git", *settings, *words], cwd=folder, env=clean_environment(), check=True)


def rewrite(copy, change):
    lines = (copy / "receipts.jsonl").read_bytes().splitlines(keepends=True)
    (copy / "receipts.jsonl").write_bytes(b"".join(change(lines)))


def test_it_holds_every_artifact_that_the_run_names(original, copy):
    checked = check_export(copy, original.head)
    assert (checked.differences, checked.state, checked.receipts) == ([], "COMPLETED", original.receipts)
    for content in (b"a file input", b"one\r\ntwo\r\n", f'"{"é" * 70_000}"'.encode(), b"all is well\n"):
        assert (copy / evidence(content)).read_bytes() == content
    assert (original.absent, original.lost) == ([CHANCE["sha256"]], [])
    assert json.loads((copy / "plans/1.json").read_text()) == PLAN


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda lines: [*lines[:5], lines[5].replace(b'"at":"2', b'"at":"1'), *lines[6:]], "6 of run r does not match"),
        (lambda lines: [*lines[:5], lines[6], lines[5], *lines[7:]], "6 is missing or out of order"),
        (lambda lines: lines[:5] + lines[6:], "6 is missing or out of order"),
        (lambda lines: lines[1:], "1 is missing or out of order"),
        (lambda lines: lines + lines[-1:], "out of order"),
        (lambda lines: lines[:-1], "the last ones, are missing"),
        (lambda lines: [], "the last ones, are missing"),
        (lambda lines: [*lines[:-1], lines[-1][:-9]], "is not a receipt"),
        (lambda lines: [b"\xff\n", *lines], "is not a receipt"),
    ],
)
def test_a_change_to_the_receipts_is_found(copy, change, said):
    rewrite(copy, change)
    checked = check_export(copy)
    assert not checked.equal and said in checked.differences[0]


def test_a_change_to_any_other_file_is_found(copy):
    names = [path.relative_to(copy).as_posix() for path in copy.rglob("[!.]*") if path.is_file()]
    assert len(names) > 12
    for name in names:
        content = (copy / name).read_bytes()
        for spoil in (Path.unlink, lambda path, content=content: path.write_bytes(content + b"x")):
            spoil(copy / name)
            checked = check_export(copy)
            assert not checked.equal and (name in checked.differences[0] or name == "receipts.jsonl")
        (copy / name).write_bytes(content)
    (copy / "evidence/approved.txt").write_text("slipped in")
    assert "no part of the export" in check_export(copy).differences[0]


def test_only_a_pinned_head_tells_a_whole_export_from_another(original, tmp_path):
    with Waybill({"echo": lambda value: value}, home=tmp_path / "home") as waybill:
        waybill.run({"steps": [{"id": "make", "agent": "echo"}]}, id="r")
        other = waybill.export("r", tmp_path / "other").folder
        with pytest.raises(Refused, match="exists"):
            waybill.export("r", other)
    assert check_export(other).equal
    assert "not the receipts that were pinned" in check_export(other, original.head).differences[0]
    with pytest.raises(Refused, match="64 hexadecimal digits"):
        check_export(other, "")


def test_evidence_that_the_store_has_lost_is_never_passed_over(original, tmp_path):
    home = shutil.copytree(original.folder.parent / ".waybill", tmp_path / "home")
    lost = [Path(evidence(content)).name for content in (b"one\r\ntwo\r\n", b"a file input")]
    for sha256 in lost:
        next(home.rglob(sha256)).unlink()
    with Waybill({}, home=home) as waybill:
        assert waybill.export("r", tmp_path / "out").lost == sorted(lost)
    assert [("already missing" in each) for each in check_export(tmp_path / "out").differences] == [True, True]


def test_it_survives_a_repository_that_converts_line_endings_and_ignores_its_files(original, copy, tmp_path):
    (tmp_path / ".gitattributes").write_text("* text eol=crlf\n")
    (tmp_path / ".gitignore").write_text("*.jsonl\nevidence/\n")
    for words in (["init"], ["add", "."], ["commit", "-m", "x"], ["clone", ".", "clone"]):
        git(tmp_path, *words)
    assert b"\r\n" in (tmp_path / "clone/.gitignore").read_bytes()
    assert check_export(tmp_path / "clone/copy", original.head).differences == []

    for name in ("receipts.jsonl", "manifest.json", "README.md", "plans/1.json", evidence(b"one\ntwo\n")):
        mark = b"" if name.startswith("evidence") else b"\xef\xbb\xbf"
        (copy / name).write_bytes(mark + (copy / name).read_bytes().replace(b"\n", b"\r\n"))
    (difference,) = check_export(copy).differences
    assert "line endings converted" in difference


def test_agents_text_stays_text_in_the_summary(copy):
    text = (copy / "README.md").read_text()
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert "@someone" in html and "<img" not in html and "\x1b" not in html and "\u202e" not in html
    outside_code = re.sub(r"<code.*?</code>", "", html, flags=re.DOTALL)
    assert not re.search("@someone|title|details|src=x", outside_code)
    assert all((copy / target).exists() for target in re.findall('href="(.*?)"', html))


def test_each_failed_step_runs_again_by_itself(original, copy, tmp_path):
    assert original.cases == ["cases/each-0", "cases/fail"]
    assert "The case lacks the check `{{ steps.make.state" in (copy / "README.md").read_text()
    with Waybill(AGENTS, home=tmp_path / "home") as waybill:
        with pytest.raises(RunFailed, match=r"output \+ item > inputs.least }} is false"):
            waybill.run(copy / "cases/each-0/plan.json")
        with pytest.raises(RunFailed, match=r"(?s)ValueError: ``` .*\{\{ 1 }}.* with 'one\\ntwo\\n'"):
            waybill.run(copy / "cases/fail/plan.json")
    with Waybill({"fail": lambda given: given}, home=tmp_path / "home") as mended:
        assert mended.run(copy / "cases/fail/plan.json").output == HOSTILE


def test_the_commands(original, tmp_path_factory):
    with project_in(tmp_path_factory) as project:
        shutil.copytree(original.folder.parent / ".waybill", project.home)
        assert f"waybill replay run-r --head {original.head}" in project.run("export", "r").out
        shutil.rmtree(project.home)
        assert "is the one that you gave" in project.run("replay", "run-r", "--head", original.head).out
        rewrite(project.folder / "run-r", lambda lines: lines[:-2])
        assert json.loads(project.run("replay", "run-r", "--json", status=1).out)["equal"] is False
        assert not project.home.exists()


def test_a_repositorys_diff_is_evidence(tmp_path):
    def edit(text, ctx):
        (ctx.worktree / "notes.txt").write_text(text)

    for words in (["init", "-b", "main"], ["commit", "--allow-empty", "-m", "start"]):
        git(tmp_path, *words)
    team = {"repos": {"app": {"url": str(tmp_path)}}, "policy": {"approve": []}}
    check = Check(expect="{{ true }}")
    steps = [
        Step(id="fix", agent="edit", input="a new line\n", repo="app", writes=["notes.txt"], accept=[check]),
        Step(id="land", agent="merge", source="fix", into="review"),
    ]
    with Waybill({"edit": Agent(edit, capabilities=["edit"])}, team=team, home=tmp_path / ".waybill") as waybill:
        folder = waybill.export(waybill.run(Plan(on_failure="abort_plan", steps=steps)).id, tmp_path / "out").folder
    summary = (folder / "README.md").read_text()
    assert check_export(folder).equal and "| `app` | `review` |" in summary
    assert "+a new line" in (folder / re.search(r"`change/diff` \| \[\w+]\((.*?)\)", summary)[1]).read_text()
