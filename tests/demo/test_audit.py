"""The demo, through the real command."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

from tests.fleet import Fleet

ROOT = Path(__file__).parents[2]
PLAN = ROOT / "examples" / "audit" / "plan.yaml"
FINDINGS = f"""\
Audit of messy repo. Python files read: 10

Complex functions: 1
  app/big.py:1  13 branches
    | def tangle(x):

Import cycles: 1
  app/a.py:2  app/a.py -> app/b.py -> app/c.py -> app/a.py
    | from . import b

Risky calls: 3
  bom é.py:1  runs text as code
    | eval(text) # TODO
  latin.py:3  runs a shell
    | run('café', shell=True)
  long.py:2  runs text as code
    | exec('{"a" * 94}…

Long functions with no docstring: 1
  app/big.py:1  27 lines
    | def tangle(x):

Reminders and silenced warnings: 1
  bom é.py:1  TODO
    | eval(text) # TODO

Not read: 6 (the first 3)
"""


def test_a_messy_repository_gets_the_same_report_embedded_and_on_a_fleet(
    project, repository, tmp_path, database_url, broker_url, redis_url
):
    embedded = project.json("run", PLAN, "--input", f"folder={repository}")
    assert embedded["output"].startswith(FINDINGS)
    assert "bad_syntax.py: Missing parentheses" in embedded["output"]

    with Fleet(tmp_path / "fleet", database_url, broker_url, redis_url, lease_seconds=10) as fleet:
        fleet.scale(orchestrators=1, workers=0)
        fleet.cli("team", "apply", PLAN)
        fleet.await_ready(*(fleet.start_worker("--team", PLAN) for _ in range(2)))
        fleet.cli("submit", PLAN, "--input", f"folder={repository}", "--id", "audit")
        on_fleet = json.loads(fleet.cli("wait", "audit", "--json").stdout)

    def outcome(run):
        return run["output"], {name: (step["state"], step["output"]) for name, step in run["steps"].items()}

    assert outcome(on_fleet) == outcome(embedded)
    assert on_fleet["steps"]["report"]["state"] == "VERIFIED"


def test_by_default_it_audits_waybill(project):
    run = project.json("run", PLAN)
    assert run["output"].startswith("Audit of waybill.")
    assert "core/lifecycle.py" in run["steps"]["sources"]["output"]["files"]
    checks = run["steps"]["report"]["checks"]
    assert [check["check"] for check in checks if check["passed"]] == ["schema", "expect", "agent checker"]


def test_an_empty_folder_is_said_to_be(project, tmp_path):
    assert project.run("run", PLAN, "--input", f"folder={tmp_path}").out.endswith("it has no Python files\n")


def test_a_missing_folder_fails_the_run_and_is_looked_for_where_the_command_was_typed(project):
    error = project.json("run", PLAN, "--input", "folder=gone", status=1)["error"]
    assert f"{project.folder}/gone is not a folder" in error


def test_a_writer_that_cites_the_wrong_line_fails_the_run(project, repository):
    writer = shutil.copytree(PLAN.parent, project.folder / "audit") / "report.py"
    writer.write_text(writer.read_text().replace(":{finding.line}", ":{finding.line + 1}"))
    run = project.json("run", "audit/plan.yaml", "--input", f"folder={repository}", status=1)
    assert (run["state"], run["steps"]["report"]["state"]) == ("FAILED", "FAILED")
    assert "app/big.py:2 reads 'if x:', not 'def tangle(x):'" in run["error"]


@pytest.mark.parametrize(
    ("report", "problem"),
    [
        ("  app/z.py:1  risky\n    | import os", "app/z.py:1 cannot be read"),
        ("  app/a.py:0  risky\n    | from . import b", "app/a.py:0 is not a line"),
        ("  app/a.py:3  risky\n    | import os", "app/a.py:3 is not a line"),
        ("  app/a.py:1  risky\n    | import", "app/a.py:1 reads 'import os'"),
        ("  app/a.py:1  risky", "app/a.py:1 reads 'import os'"),
        ("All is well.", "the report cites none"),
    ],
)
def test_the_checker_refuses_what_it_cannot_confirm(repository, report, problem):
    confirm = runpy.run_path(str(PLAN.with_name("checker.py")))["confirm"]
    given = {"sources": {"folder": str(repository)}, "sections": [{"findings": [{"file": "app/a.py", "line": 1}]}]}
    verdict = confirm({"input": given, "output": report})
    assert not verdict["pass"] and problem in verdict["findings"][0]
