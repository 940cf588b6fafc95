"""Workers in processes of their own, each with its own disk."""

import json
import shutil
from pathlib import Path

import pytest

from tests.fleet import Fleet, until
from tests.fleet.plans import receipts_of
from tests.repos.support import assert_one_owner, edit, merge

AGENTS = {
    "coder": {"python": "repo_agents:coder", "capabilities": ["edit"], "env": ["FLEET_WORKER"], "concurrency": 6},
    "tests": {"command": ["sh", "-c", "! git grep -n -e BAD -e '^<<<<<<<'"]},
}


@pytest.fixture
def fleet(tmp_path, repo, database_url, broker_url, redis_url):
    with Fleet(tmp_path / "fleet", database_url, broker_url, redis_url) as fleet:
        shutil.copy(Path(__file__).with_name("repo_agents.py"), fleet.folder)
        repos = {"app": {"url": str(repo.folder), "branch": "unpushed"}}
        team = {"agents": AGENTS, "repos": repos, "policy": {"approve": []}}
        (fleet.folder / "waybill.yaml").write_text(json.dumps(team))
        yield fleet


def test_twelve_parallel_steps_end_with_a_branch_of_verified_changes_only(fleet, repo):
    repo.git("switch", "-qc", "unpushed")
    pinned, before = repo.commit({"unpushed": "u\n"}), repo.checkout_state()
    services = [fleet.start_orchestrator(), fleet.start_worker(disk="one"), fleet.start_worker(disk="two")]
    fleet.await_ready(*services)
    edits = [
        *(edit(f"apart{n}", {f"apart{n}": "ok\n"}) for n in range(4)),
        *(edit(f"overlap{n}", {f"src/new{n}.py": "ok\n"}, writes=["src/**"]) for n in range(3)),
        edit("stray", {"stray": "x\n", "b.txt": "x\n"}, writes=["stray"]),
        edit("failing", {"failing": "BAD\n"}),
        *(edit(name, {"a.txt": f"{name}\n"}, order={"again": {"a.txt": "both\n"}}) for name in ("left", "right")),
        edit("killed", {"killed": "ok\n"}, order={"hang": True}),
    ]
    plan = {"on_failure": "continue", "steps": [*edits, *(merge(step["id"], into="done") for step in edits)]}
    run = fleet.api.call("submit", plan=plan)["id"]
    hanging = fleet.folder / "hanging"
    victim = fleet.services[until(lambda: hanging.exists() and hanging.read_text(), "a step to hang")]
    victim.kill()
    disk = "one" if victim is services[1] else "two"
    result = fleet.api.wait(run)

    expected = {f"apart{n}": "ok\n" for n in range(4)} | {f"src/new{n}.py": "ok\n" for n in range(3)}
    assert repo.changed("done") == expected | {"a.txt": "both\n", "killed": "ok\n", "unpushed": "u\n"}
    assert (repo.checkout_state(), repo.branches()) == (before, ["done", "main", "unpushed"])
    assert result["branches"][0]["commit"] == repo.git("rev-parse", "done")
    starts = [line.split() for line in (fleet.folder / "starts").read_text().splitlines()]
    assert {head for step, head, _ in starts if ":" not in step} == {pinned}
    assert len({worker for step, _, worker in starts if step == "killed"}) == 2
    assert_one_owner(fleet.api.receipts(run))
    assert fleet.api.call("replay", run_id=run)["equal"]
    assert (next((fleet.folder / disk).glob("worktrees/*killed*/tree/killed"))).read_text() == "ok\n"

    # The next worker on that disk keeps the lost attempt's edits as a patch.
    fleet.workers[0].kill()
    successor = fleet.start_worker(disk=disk)
    fleet.api.wait(fleet.api.call("submit", plan={"steps": [edit("later", {"later": "x"})]})["id"])
    (patch,) = (fleet.folder / disk).glob("unfinished/*killed*.diff")
    assert "+ok" in patch.read_text() and patch.name in successor.log()


def test_a_frozen_worker_cannot_move_the_branch_when_it_wakes(fleet, repo):
    """It is frozen with a merged commit in hand, while the hook of the repository holds up its push."""
    repo.git("branch", "unpushed")
    hook, held, go = repo.folder / ".git/hooks/pre-receive", fleet.folder / "held", fleet.folder / "go"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text(f'#!/bin/sh\nmkdir "{held}" 2>/dev/null || exit 0\nuntil test -e "{go}"; do sleep 0.05; done\n')
    hook.chmod(0o755)
    orchestrator, first = fleet.start_orchestrator(), fleet.start_worker(disk="one")
    fleet.await_ready(orchestrator, first)
    steps = [edit("a", {"a.txt": "A\n"}), merge("a"), edit("b", {"b.txt": "B\n"}), merge("b", wait_for=["merge_a"])]
    run = fleet.api.call("submit", plan={"steps": steps})["id"]
    until(held.exists, "the push")
    first.freeze()
    fleet.start_worker(disk="two")
    (branch,) = fleet.api.wait(run)["branches"]

    go.touch()
    first.thaw()
    late = lambda: [it for it in receipts_of(fleet, run, "late") if it["step_id"].startswith("merge_a")]  # noqa: E731
    until(lambda: any("ended" in it["facts"] for it in late()), "the late end")
    assert repo.git("rev-parse", branch["branch"]) == branch["commit"]
    assert repo.changed(branch["branch"]) == {"a.txt": "A\n", "b.txt": "B\n"}
