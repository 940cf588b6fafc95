"""A night's work, and the morning after, from the command line."""

import shutil
from pathlib import Path

from tests.cli.support import project_in
from tests.repos.support import Repo, edit, read, write
from tests.repos.test_fleet import AGENTS


def test_a_user_reads_the_diffs_approves_them_all_and_lands_them(tmp_path_factory):
    with project_in(tmp_path_factory) as project:
        repo = Repo(project.folder / "app")
        shutil.copy(Path(__file__).with_name("repo_agents.py"), project.folder)
        fix = edit("fix", {}, writes=["{{ item }}"], input={"files": {"{{ item }}": "fixed \x1b[2J\n"}})
        steps = [{"id": "each", "for_each": ["a.txt", "b.txt"], "steps": [fix]}]
        plan = project.plan(
            *steps, {"id": "land", "agent": "merge", "from": "each"}, agents=AGENTS, repos={"app": {"url": "app"}}
        )

        night = project.run("run", plan, "--id", "night", status=3).err
        assert "land[1] asks: Merge into waybill/night of app?\n  - each[1].fix (" in night
        diffs = project.run("diff", "night").stdout
        assert diffs.count(b"+fixed \x1b[2J") == 2 and repo.branches() == ["main"]
        assert project.json("approve", "--all") == {"approved": {"night": ["land[0]", "land[1]"]}}

        write(repo.folder, {"src/one.py": "being edited\n"})
        assert "not committed, such as src/one.py" in project.refused("land", "night")
        repo.commit({})
        assert "never checked together" in project.refused("land", "night")
        repo.git("reset", "-q", "--hard", repo.first)
        assert "gained 3 commits" in project.run("land", "night").out
        assert read(repo.folder)["b.txt"].startswith("fixed") and not repo.git("status", "--porcelain")
        assert repo.git("rev-parse", "main") == repo.git("rev-parse", "waybill/night")


def test_doctor_tries_the_test_command_where_a_check_would_run_it(tmp_path_factory):
    with project_in(tmp_path_factory) as project:
        write(Repo(project.folder / "app").folder, {"built.log": "git ignores this\n"})
        agents = {
            "coder": {"command": ["false"], "capabilities": ["edit"]},
            "tests": {"command": ["cat", "built.log"]},
            "paid": {"command": ["touch", str(project.folder / "paid")], "env": ["HOME"]},
        }
        fix = edit("fix", {"a.txt": ""}, accept=[{"agent": "tests"}, {"agent": "paid"}])
        said = project.run("doctor", project.plan(fix, agents=agents, repos={"app": {"url": "app"}})).out
        assert "check tests: it fails in a fresh worktree of app" in said and "cat: built.log" in said
        repos = {"app": {"url": "app", "setup": ["sh", "-c", 'cp "$WAYBILL_CHECKOUT/built.log" .']}}
        assert "check tests: it passes" in project.run("doctor", project.plan(fix, agents=agents, repos=repos)).out
        assert not (project.folder / "paid").exists() and not project.home.exists()
