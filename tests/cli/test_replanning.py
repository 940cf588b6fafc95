"""`replan` and `retry`."""

from tests.cli.support import step, team


def mend(project, *names):
    for name in names:
        (project.folder / f"{name}.mended").touch()


def actions(revised):
    return {name: each["action"] for name, each in revised["steps"].items()}


def test_a_replan_does_what_its_dry_run_said(anywhere):
    project, inputs = anywhere, {"x": {}, "y": {}}
    common = [
        step("kept", "count", "{{ inputs.x }}"),
        step("changed", "count", "{{ inputs.y }}"),
        step("follows", "count", "follows"),
        step("same", "count", "{{ steps.changed.output | length }}-long", wait_for=["changed"]),
    ]
    first = project.plan(*common, step("slow", "gate", "slow"), inputs=inputs)
    project.run("submit", first, "--id", "r", "-i", "x=x1", "-i", "y=y1")
    waiting = project.start("wait", "r")
    project.at_gate("slow")

    replan = ("replan", "r", project.plan(*common, step("new", "count", "new"), inputs=inputs), "-i", "y=y2")
    dry = project.json(*replan, "--dry-run")
    expected = {"kept": "keep", "changed": "run", "follows": "run", "same": "maybe", "new": "run", "slow": "drop"}
    assert (actions(dry), dry["stops"], dry["run"]) == (expected, ["slow"], None)
    before = len(project.started)
    assert "stops the running attempts of: slow" in project.run(*replan).out
    assert waiting.ends().out == "new\n" and sorted(project.started[before:]) == ["follows", "new", "y2"]

    status = " ".join(project.run("status", "r").out.split())
    assert all(it in status for it in ("plan version 2", "slow SUPERSEDED", "kept from version 1", "reused from"))
    assert "nothing was changed" in project.run(*replan).out


def test_a_change_of_permissions_needs_yes_and_brings_its_team(project):
    project.run("run", project.plan(step("a", "echo", "a")), "--id", "r")
    plan = project.plan(step("a", "echo", "a"), step("b", "cat", "b"), **team("echo", cat={"command": ["cat"]}))
    assert "unknown input 'z'" in project.refused("replan", "r", plan, "-i", "z=1")
    refusal = project.refused("replan", "r", plan)
    assert "agent 'cat' gets work for the first time" in refusal and "--yes" in refusal
    assert "plan version 2; no process drives run r. To continue" in project.run("replan", "r", plan, "--yes").out
    assert project.run("resume", "r").out == "b\n"


def test_retry_runs_what_failed_and_from_runs_a_step_again(anywhere):
    project = anywhere
    steps = step("a", "count", "a"), step("b", "flaky", "b", on_failure="abort_plan"), step("c", "count", "c")
    project.run("submit", project.plan(*steps), "--id", "r")
    project.run("wait", "r", status=1)
    mend(project, "b")
    assert actions(project.json("retry", "r")) == {"a": "keep", "b": "run", "c": "run"}
    project.run("wait", "r")
    assert "--from STEP" in project.refused("retry", "r")
    project.run("retry", "r", "--from", "b")
    project.run("wait", "r")
    assert project.started == ["a", "b", "b", "c", "b", "c"]


def test_retry_answers_failures_but_no_risky_one_unless_named(project):
    each = {"id": "each", "agent": "flaky", "for_each": ["x", "y"]}
    plan = project.plan(
        each, step("unsafe", "flaky", "u", repeatable=False, wait_for=[]), step("p", "pay", wait_for=[])
    )
    project.run("run", plan, "--id", "r", status=3)
    mend(project, "x", "y", "u")
    assert sorted(project.json("retry", "r", "--dry-run")["answered"]) == ["each[0]", "each[1]"]
    retried = project.json("retry", "r")
    assert "not safe to repeat" in retried["left"]["unsafe"] and "unknown" in retried["left"]["p"]
    assert "is not retried" in project.refused("retry", "r")
    assert "tries again: unsafe" in project.run("retry", "r", "--from", "unsafe").out
    steps = project.json("resume", "r", status=3)["steps"]
    assert [steps[name]["state"] for name in ("each", "unsafe", "p")] == ["DONE", "DONE", "BLOCKED"]


def test_an_ended_run_repeats_an_unsafe_step_only_if_told(project):
    plan = project.plan(step("u", "flaky", "u", repeatable=False, on_failure="abort_plan"))
    project.run("run", plan, "--id", "r", status=1)
    assert "step u is not safe to repeat" in project.refused("retry", "r")
    assert "no step 'v'" in project.refused("retry", "r", "--from", "v")
    assert project.json("retry", "r", "--from", "u")["run"]["version"] == 2
