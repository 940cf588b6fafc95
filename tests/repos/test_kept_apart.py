"""Submodules and Git LFS files are in the worktree, and an edit that a commit cannot hold is refused and kept."""

import os
import re
import shutil
from pathlib import Path

import pytest

from tests.repos.support import Repo, edit, git, merge, read, write
from tests.repos.test_worktrees import result_of
from tests.servers.sources import Package, program_folders

FROM_A_PATH = ("-c", "protocol.file.allow=always", "submodule")


def add_submodule(outer, inner, path):
    outer.git(*FROM_A_PATH, "add", "-q", f"../{inner.folder.name}", path)
    outer.git(*FROM_A_PATH, "update", "-q", "--init", "--recursive")
    outer.commit({})


@pytest.fixture
def lib(repo, tmp_path):
    lib = Repo(tmp_path / "lib")
    add_submodule(lib, Repo(tmp_path / "core"), "core")
    add_submodule(repo, lib, "vendor/lib")
    return lib


@pytest.fixture
def git_lfs(repo, monkeypatch):
    source = "system" if shutil.which("git-lfs") else "conda"
    folder = program_folders(Package("git-lfs", "git-lfs=3"), source)[0]
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{folder}")
    repo.git("lfs", "install", "--local", "--skip-repo")
    repo.commit({".gitattributes": "*.bin filter=lfs -text\n", "data.bin": "the data\n"})
    assert repo.git("show", "HEAD:data.bin").startswith("version ")


def kept(step):
    return read(Path(re.search(r"kept in (.*)\)", step.error)[1]))


def test_submodules_are_as_in_the_users_checkout_and_an_edit_in_one_is_refused_and_kept(start, repo, lib, crew):
    write(repo.folder, {"vendor/lib/a.txt": "not pushed\n"})
    git(repo.folder / "vendor/lib", "commit", "-qam", "Mine")
    repo.commit({})
    steps = [
        edit("fix", {"a.txt": "x\n"}),
        merge("fix"),
        edit("inside", {"b.txt": "x\n", "vendor/lib/core/new": "precious\n"}),
    ]
    found = result_of(start(setup=["git", "submodule", "update", "--init", "--recursive"]), steps).steps
    (check,) = crew.visits("fix:")
    assert (check["files"]["vendor/lib/a.txt"], check["files"]["vendor/lib/core/a.txt"]) == ("not pushed\n", "a\n")
    assert repo.git("diff", "--name-only", "main", "waybill/r") == "a.txt"
    assert "it changed the submodule vendor/lib" in found["inside"].error
    assert kept(found["inside"])["vendor/lib/core/new"] == "precious\n"


def test_an_edit_in_a_submodule_that_is_left_empty_is_not_lost(start, lib, crew):
    found = result_of(start(submodules=False), [edit("fix", {"a.txt": "x\n", "vendor/lib/new": "precious\n"})]).steps
    assert not any(name.startswith("vendor") for name in crew.seen[0]["files"])
    assert kept(found["fix"])["vendor/lib/new"] == "precious\n"


def test_a_submodule_may_move_only_to_a_commit_that_its_repository_has(start, repo, lib, crew):
    newer = lib.commit({"a.txt": "newer\n"})
    git(repo.folder / "vendor/lib", "fetch", "-q")

    def mover(order, ctx):
        inner = ctx.worktree / "vendor/lib"
        if order.get("own"):
            git(inner, "commit", "-q", "--allow-empty", "-m", "Only here")
        elif not ctx.review:
            git(inner, "fetch", "-q", str(lib.folder))
            git(inner, "checkout", "-q", newer)
        write(ctx.worktree, {"a.txt": "good\n" if ctx.review else "BAD\n"})

    waybill, options = start(agents={"mover": mover}), {"agent": "mover", "writes": ["**"], "max_rounds": 2}
    assert result_of(waybill, [edit("move", {}, **options), merge("move")]).state == "COMPLETED"
    assert repo.git("rev-parse", "waybill/r:vendor/lib") == newer
    assert crew.visits("move:")[-1]["files"]["vendor/lib/a.txt"] == "newer\n"
    own = result_of(waybill, [edit("move", {}, order={"own": True}, **options)], "own").steps["move"]
    assert "repository 'app/vendor/lib'" in own.error and "unfinished.diff" in own.records


def test_a_servers_submodules_come_from_the_server_and_never_from_this_machine(start, repo, lib, crew, server):
    waybill = start(url=f"{server}my app")
    assert result_of(waybill, [edit("fix", {"a.txt": "x\n"})]).state == "COMPLETED"
    assert crew.seen[-1]["files"]["vendor/lib/core/a.txt"] == "a\n"
    repo.git("config", "--file", ".gitmodules", "submodule.vendor/lib.url", str(lib.folder))
    repo.commit({})
    error = result_of(waybill, [edit("fix", {"a.txt": "x\n"})], "path").steps["fix"].error
    assert "is a path on this machine" in error and "`submodules: false`" in error


def test_lfs_files_are_fetched_and_a_new_one_is_refused_and_kept(start, repo, crew, git_lfs):
    steps = [
        edit("move", {"data.bin": None, "moved.bin": "the data\n"}),
        merge("move"),
        edit("add", {"new.bin": "precious\n"}),
    ]
    found = result_of(start(setup=["sh", "-c", "rm -f data.bin; git checkout -q -- ."]), steps).steps
    assert crew.visits("move:")[0]["files"]["moved.bin"] == "the data\n"
    assert repo.git("rev-parse", "waybill/r:moved.bin") == repo.git("rev-parse", "main:data.bin")
    assert "new.bin belongs in Git LFS" in found["add"].error and kept(found["add"])["new.bin"] == "precious\n"


def test_lfs_files_that_cannot_be_fetched_fail_the_step_unless_pointers_will_do(start, repo, crew, git_lfs):
    shutil.rmtree(repo.folder / ".git/lfs")
    assert "`lfs: false`" in result_of(start(), [edit("fix", {"a.txt": "x\n"})]).steps["fix"].error
    assert result_of(start(lfs=False), [edit("fix", {"a.txt": "x\n"})], "pointers").state == "COMPLETED"
    assert crew.seen[0]["files"]["data.bin"].startswith("version ")


def test_a_file_that_its_attributes_would_convert_is_no_edit(start, repo):
    repo.commit({"windows.txt": "a\r\n"})
    write(repo.folder, {".gitattributes": "*.txt text\n"})
    repo.git("add", ".gitattributes")
    repo.git("commit", "-qm", "Convert line ends from now on")
    assert result_of(start(), [edit("fix", {"src/one.py": "x\n"}), merge("fix")]).state == "COMPLETED"
    assert repo.git("diff", "--name-only", "main", "waybill/r") == "src/one.py"
