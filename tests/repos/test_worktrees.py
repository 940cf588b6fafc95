"""What an attempt finds in its worktree, and what becomes of its edits."""

import os
import re
from pathlib import Path

from waybill import RunBlocked, Transient
from waybill.repos.git import git as products_git

from tests.repos.support import FILES, edit, git, merge, read, write


def result_of(waybill, steps, run_id="r", **plan):
    try:
        return waybill.run({"steps": steps, **plan}, id=run_id, steps=True)
    except RunBlocked:
        return waybill.status(run_id)


def test_a_step_builds_on_its_predecessors_and_checks_see_exactly_its_commit(start, repo, crew, tmp_path):
    write(repo.folder, {"a.txt": "not committed\n"})
    before, waybill = repo.checkout_state(), start()
    steps = [
        edit("left", {"a.txt": "left\n", "b.txt": None, "ignored.log": "x", "__pycache__/x.pyc": "x"}),
        edit("right", {"src/é ü.py": "right\n"}),
        {"id": "look", "agent": "reader", "repo": "app", "input": {}, "wait_for": ["left", "right"]},
    ]
    result = result_of(waybill, steps, output="{{ steps.left.commit }}")

    left, (check,) = result.steps["left"], crew.visits("left:")
    assert [(item["check"], item["commit"]) for item in left.checks] == [
        ("scope", result.output),
        ("agent tests", result.output),
    ]
    assert left.state == "VERIFIED" and check["head"] == left.commit.id == result.output
    assert check["files"] == {name: text for name, text in FILES.items() if name != "b.txt"} | {"a.txt": "left\n"}
    assert "-a\n+left\n" in check["given"]["diff"] == waybill.read(left.commit.diff).decode()
    assert crew.visits("look")[0]["files"] == check["files"] | {"src/é ü.py": "right\n"}
    assert (repo.checkout_state(), repo.branches()) == (before, ["main"])
    assert not [path for path in (tmp_path / "home/worktrees").iterdir() if path.is_dir()]
    assert not (tmp_path / "home/unfinished").exists()


def test_a_change_outside_the_scope_or_none_at_all_fails(start, crew):
    steps = [
        edit("stray", {"src/one.py": "x", "a.txt": "x"}, writes=["src/**"]),
        edit("moved", {"a.txt": None, "src/a.txt": "a\n"}, writes=["src/a.txt"]),
        edit("idle", {}, writes=["b.txt"]),
        {"id": "reader", "agent": "coder", "repo": "app", "input": {"files": {"new": "x"}}, "wait_for": []},
        edit("unchecked", {"c": "c"}, accept=[]),
    ]
    found = result_of(start(), steps, on_failure="continue").steps
    assert "it changed a.txt, outside its writes (src/**)" in found["stray"].error
    assert "it changed a.txt, outside" in found["moved"].error
    assert "it changed nothing" in found["idle"].error
    assert "it changed new, but it has no `writes`" in found["reader"].error
    assert (found["unchecked"].state, found["stray"].commit.stat[:7]) == ("DONE", "2 files")
    assert not [visit for visit in crew.seen if ":" in visit["step"]]


def test_a_later_round_goes_on_from_its_edits_in_the_same_folder_and_makes_one_commit(start, repo, crew):
    order = {"again": {"a.txt": "good\n"}}
    steps = [edit("fix", {"a.txt": "BAD\n", "new": "n\n"}, order=order, max_rounds=3, title="Mend a"), merge("fix")]
    waybill = start()
    assert result_of(waybill, steps).state == "COMPLETED"
    first, second = (visit for visit in crew.seen if visit["step"] == "fix")
    assert second["folder"] == first["folder"] and second["files"]["a.txt"] == "BAD\n"
    assert repo.changed("waybill/r") == {"a.txt": "good\n", "new": "n\n"}
    assert repo.git("log", "--format=%an: %s / %(trailers:key=Waybill-Step)", "main..waybill/r") == (
        "coder: Mend a / Waybill-Step: fix"
    )
    stuck = result_of(waybill, [edit("fix", {"a.txt": "BAD\n"}, max_rounds=9)], "stuck")
    assert "round 2 changed nothing" in stuck.steps["fix"].error


def test_what_an_agent_does_to_its_own_git_folder_does_not_stop_the_commit(start, repo, tmp_path):
    def meddler(_, ctx):
        write(ctx.worktree, {"a.txt": "committed\n"})
        git(ctx.worktree, "switch", "-qc", "mine")
        git(ctx.worktree, "commit", "-qam", "Mine")
        git(ctx.worktree, "config", "core.fsmonitor", f"touch {tmp_path}/ran")
        write(ctx.worktree, {"b.txt": "loose\n", ".git/index.lock": "", ".git/hooks/pre-commit": "#!/bin/sh\nexit 1"})
        (ctx.worktree / ".git/hooks/pre-commit").chmod(0o755)

    steps = [edit("fix", {}, agent="meddler", writes=["*.txt"]), merge("fix")]
    assert result_of(start(agents={"meddler": meddler}), steps).state == "COMPLETED"
    assert repo.changed("waybill/r") == {"a.txt": "committed\n", "b.txt": "loose\n"}
    assert repo.branches() == ["main", "waybill/r"] and not (tmp_path / "ran").exists()


def test_edits_that_were_not_committed_survive_and_the_error_says_where(start, repo):
    def locker(_, ctx):
        write(ctx.worktree, {"b.txt": "precious\n", "../git/index.lock": ""})

    waybill = start(agents={"locker": locker})
    steps = [edit("broke", {"a.txt": "half\n"}, order={"fail": "oops"}), edit("locked", {"b.txt": ""}, agent="locker")]
    found = result_of(waybill, steps).steps
    patch, folder = (Path(re.search(r"kept in (.*)\)", found[name].error)[1]) for name in ("broke", "locked"))
    assert "index.lock" in found["locked"].error and read(folder)["b.txt"] == "precious\n"
    assert waybill.read(found["broke"].records["unfinished.diff"]) == patch.read_bytes()
    repo.git("apply", patch)
    assert read(repo.folder)["a.txt"] == "half\n"


def test_edits_travel_with_a_checkpoint_a_hand_off_and_a_delegation(start, repo):
    def careful(_, ctx):
        assert "one" not in read(ctx.worktree)
        if not ctx.restore():
            write(ctx.worktree, {"one": "1\n"})
            ctx.checkpoint("wrote one")
            write(ctx.worktree, {"lost": "x\n"})
            raise Transient("not yet")
        ctx.handoff("lead")

    def lead(_, ctx):
        write(ctx.worktree, {"two": read(ctx.worktree)["one"] + "2\n"})
        ctx.delegate_all([("helper", "three"), ("helper", "four")])

    def helper(name, ctx):
        write(ctx.worktree, {name: read(ctx.worktree)["two"]})

    steps = [edit("fix", {}, agent="careful", writes=["**"], retry_delay=0.01), merge("fix")]
    result = result_of(start(agents={"careful": careful, "lead": lead, "helper": helper}), steps)
    assert result.state == "COMPLETED", result.questions
    assert repo.changed("waybill/r") == {"one": "1\n"} | dict.fromkeys(["two", "three", "four"], "1\n2\n")


def test_a_command_starts_in_a_worktree_that_is_set_up_with_a_temp_folder_and_a_port_of_its_own(start, repo):
    script = 'echo "$(cat generated) $PORT $TMPDIR" > "$(cat)"; mkdir $TMPDIR/mine'
    declared = {"shell": {"command": ["sh", "-c", script], "capabilities": ["edit"]}, "gate": {"command": ["./check"]}}
    write(repo.folder, {"check": "#!/bin/sh\necho looked; cat one two 2>/dev/null | grep -q ready"})
    (repo.folder / "check").chmod(0o755)
    repo.commit({})
    waybill = start(declared=declared, setup=["sh", "-c", "echo ready > generated; echo noise >> a.txt"])
    steps = [edit(name, {name: ""}, agent="shell", input=name, accept=[{"agent": "gate"}]) for name in ("one", "two")]
    result = result_of(waybill, [*steps, {"id": "all", "agent": "merge", "from": ["one", "two"]}])

    made = repo.changed("waybill/r")
    assert made.keys() == {"one", "two", "check"}
    one, two = made["one"].split(), made["two"].split()
    assert one[0] == two[0] == "ready" and one[1] != two[1] and one[2] != two[2] and not os.path.lexists(one[2])
    records = result.steps["one"].checks[-1]["records"]
    assert waybill.read(records["log"]) == b"looked\n"
    assert waybill.read(records["command"]) == b'{"argv":["./check"],"exit_status":0}'


def test_a_missing_branch_or_a_failing_setup_is_named(start, repo):
    waybill = start(branch="mian", setup=["false"])
    waybill.submit({"steps": [edit("a", {"a": "a"})]}, id="r")
    assert "has no branch 'mian'; did you mean 'main'?" in waybill.wait("r").error
    repo.git("branch", "mian")
    waybill.retry("r")
    assert "the setup of repository 'app' failed: false exited" in waybill.wait("r").questions[0].text


def test_a_replan_keeps_a_commit_and_redoes_what_was_built_on_another(start, repo, crew):
    def plan(text):
        second = edit("second", {"b.txt": "second\n"}, wait_for=["first"])
        return {"steps": [edit("first", {"a.txt": text}), second, edit("apart", {"c": "c\n"})]}

    waybill = start()
    old = waybill.run(plan("old\n"), id="r", steps=True)
    repo.commit({"later": "not pinned\n"})
    waybill.replan("r", {"steps": [*plan("new\n")["steps"], merge("second"), merge("apart")]}, confirmed=True)
    new = waybill.wait("r", steps=True)
    assert new.steps["apart"].commit == old.steps["apart"].commit
    assert [visit["files"]["a.txt"] for visit in crew.visits("second")] == ["old\n", "old\n", "new\n", "new\n"]
    assert repo.changed("waybill/r") == {"a.txt": "new\n", "b.txt": "second\n", "c": "c\n", "later": "not pinned\n"}
    assert not any("later" in visit["files"] for visit in crew.visits("second"))


async def test_git_gets_no_login_of_the_workers_and_no_providers_key(tmp_path, monkeypatch):
    for name in ("WAYBILL_BROKER_URL", "ANTHROPIC_API_KEY", "FOR_A_HELPER"):
        monkeypatch.setenv(name, "made-up")
    said = await products_git(tmp_path, "-c", "alias.variables=!env", "variables")
    assert [line for line in said.text.splitlines() if "made-up" in line] == ["FOR_A_HELPER=made-up"]
