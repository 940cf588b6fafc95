"""Checks test the worktree's code, though the user's environment has their checkout installed editable."""

import venv

import pytest

from tests.repos.support import edit, write

# What setuptools installs for a package whose folder has another name, reduced to the part that finds it.
FINDER = """
import importlib.util, sys
MAPPING = {{"mapped": {folder!r}}}
class Finder:
    def find_spec(name, *_):
        return importlib.util.spec_from_file_location(name, MAPPING[name] + "/two.py") if name in MAPPING else None
sys.meta_path.append(Finder)
"""
CHECK = """
import os, subprocess, sys, library, mapped, one
assert (one.one, mapped.two, os.environ["CUSTOMIZED"]) == (10, 20, "yes")
subprocess.run([sys.executable, "-c", "import one; assert one.one == 10"], check=True)
"""


@pytest.mark.parametrize("is_remote", [False, True])
def test_an_editable_install_leads_to_the_worktree(start, repo, tmp_path, monkeypatch, server, is_remote):
    monkeypatch.chdir(repo.folder / "src")  # the team's folder
    where = {"url": f"{server}my app"} if is_remote else {}
    venv.create(repo.folder / ".venv", symlinks=True)
    sources = str(repo.folder / "src")
    installed = {
        "app.pth": f"{sources}\nimport __editable___app_finder\n",
        "__editable___app_finder.py": FINDER.format(folder=sources),
        "library.py": "",
    }
    write(next(repo.folder.glob(".venv/lib/*/site-packages")), installed)
    write(tmp_path, {"own/sitecustomize.py": "import os\nos.environ['CUSTOMIZED'] = 'yes'\n"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "own"))
    checker = {"command": [str(repo.folder / ".venv/bin/python"), "-c", CHECK], "env": ["PYTHONPATH"]}
    step = edit("fix", {"src/one.py": "one = 10\n", "src/two.py": "two = 20\n"}, accept=[{"agent": "imports"}])

    result = start(declared={"imports": checker}, **where).run({"steps": [step]}, steps=True)

    assert result.steps["fix"].state == "VERIFIED"
