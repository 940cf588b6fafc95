"""The README's and the quick start's commands, as they are written, in this process."""

import os
import re
import shlex
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from typer.testing import CliRunner
from waybill.cli.app import app

from tests.docs.pages import PAGES, ROOT, blocks
from tests.repos.support import Repo

# tests/coding/test_night.py takes the same path with the real programs.
CLAUDE = """
import json, os, sys
if "-p" not in sys.argv:
    sys.exit(print("--restricted --permission-prompts"))
prompt, name = sys.stdin.read(), os.environ["WAYBILL_STEP_ID"][len("issues[")]
if "Work out how" in prompt:
    answer = {"approach": "Write it.", "writes": [name]}
elif ":" in os.environ["WAYBILL_STEP_ID"]:
    answer = {"pass": True, "findings": []}
else:
    answer = open(name, "w").write("fixed")
print(json.dumps({"type": "result", "subtype": "success", "result": json.dumps(answer), "total_cost_usd": 0.01}))
"""


@pytest.fixture(autouse=True)
def newcomer(tmp_path, monkeypatch):
    (tmp_path / "claude").write_text(f"#!{sys.executable} -IS\n{CLAUDE}")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("waybill.cli.execution.tune_collector", lambda: None)  # it would outlast the test
    with patch.dict(os.environ, {"HOME": str(tmp_path), "PATH": f"{tmp_path}:/usr/bin:/bin"}, clear=True):
        yield


def follow(page):
    """What each command printed. One must succeed unless its comment names a status."""
    printed = {}
    for line in re.findall(r"^waybill (.*)", "".join(blocks(PAGES[ROOT / page], "sh")), re.MULTILINE):
        words, status = shlex.split(line, comments=True), re.search(r"exits (\d)", line)
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == (int(status[1]) if status else 0), f"{line}\n{result.output}"
        printed[words[0]] = result.stdout
    return printed


def test_the_quick_start():
    Path("plan.yaml").write_text(blocks(PAGES[ROOT / "docs/quick-start.md"], "yaml")[0])
    printed = follow("docs/quick-start.md")
    assert "The counts are [2, 3]" in printed["status"] and printed["resume"] == "5\n"
    assert Path("run-first/receipts.jsonl").exists()


def test_the_readme(tmp_path, monkeypatch):
    repo = Repo(tmp_path / "app")
    repo.commit({"Makefile": "test:\n\t@true\n"})
    monkeypatch.chdir(repo.folder)
    printed = follow("README.md")
    assert printed["diff"].count("+fixed") == 2 and "gained 3 commits" in printed["land"]
    assert repo.git("show", "main:0") == (repo.folder / "1").read_text() == "fixed"
