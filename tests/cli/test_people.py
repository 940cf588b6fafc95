"""Budgets, approvals, forms and decisions."""

import shlex
import time

from tests.cli.support import eventually, step, team


def test_an_exhausted_run_says_what_is_missing_and_goes_on_when_raised(anywhere):
    project = anywhere
    each = {"id": "each", "agent": "spend", "for_each": list("abcde"), "item_budget": {"cost_usd": 0.3}}
    plan = project.plan(step("first", "echo"), each, step("last", "echo", "end"), budget={"cost_usd": 1})
    project.run("submit", plan, "--id", "r")
    told = project.run("wait", "r", status=3).err
    assert "done: first\nmissing: each (2 of its 5), last\n" in told and "the run asks: The cost_usd budget" in told
    status = project.run("status", "r").out
    assert "used: cost_usd 0.9 of 1\n" in status and "to be raised: waybill budget r cost_usd=LIMIT" in status
    assert "did you mean 'cost_usd'" in project.refused("budget", "r", "cost_us=2")
    assert project.json("budget", "r", "cost_usd=2")["budget"]["cost_usd"]["limit"] == 2
    assert project.run("wait", "r").out == "end\n" and sorted(project.started) == list("abcde")
    assert "(run) cost_usd 1.5 2" in " ".join(project.run("budget", "r").out.split())


def test_a_steps_budget_is_raised_by_its_own_command(project):
    each = {"id": "each", "agent": "echo", "for_each": [1, 2], "budget": {"steps": 1}}
    [question] = project.json("run", project.plan(each), "--id", "r", status=3)["questions"]
    assert (question["kind"], question["command"]) == ("budget", "waybill budget r --step each steps=LIMIT")
    project.run("budget", "r", "--step", "each", "steps=2")
    assert project.json("resume", "r")["steps"]["each"]["budget"] == {"steps": {"limit": 2, "used": 2}}


def test_an_approval_lapses_though_no_process_drives_its_run(project):
    project.write("waybill.yaml", team(push={"python": "tools:count", "capabilities": ["push"]}))
    plan = project.plan(step("a", "push", "a", wait_timeout="3s"))
    [question] = project.json("run", plan, "--id", "r", status=3)["questions"]
    eventually(lambda: time.time() > question["expires_at"])
    assert "the time to answer step a has passed" in project.refused("approve", "r", "a")
    assert "nobody answered" in project.run("resume", "r", status=1).err and not project.started


def test_an_approval_is_for_what_was_shown(project):
    hook = {"notify": "http://login:secret@127.0.0.1:1/secret?key=secret"}
    agents = team(push={"python": "tools:count", "capabilities": ["push"]})
    shown = project.run("team", "show", "--team", project.write("hooked.yaml", agents | {"policy": hook})).out
    assert "notifies: http://127.0.0.1:1/…" in shown and "secret" not in shown

    project.write("waybill.yaml", agents)
    plan = project.plan(step("a", "push", "{{ inputs.x }}", fallback="skip"), inputs={"x": {}})
    blocked = project.json("run", plan, "--id", "r", "-i", "x=old", status=3)
    assert list(blocked["steps"]) == ["a"] and "a person to approve it, until 20" in blocked["steps"]["a"]["reason"]
    project.run("replan", "r", plan, "-i", "x=new")
    told = project.run("resume", "r", status=3).err
    assert "Input: new" in told and "it is skipped" in told
    assert "has changed since it was shown" in project.refused(*shlex.split(blocked["questions"][0]["command"])[1:])
    project.run(*shlex.split(next(line for line in told.splitlines() if "waybill approve" in line), comments=True)[1:])
    assert project.run("resume", "r").out == "new\n" and project.started == ["new"]


def test_forms_take_pairs_or_json_and_a_for_each_takes_one_answer(anywhere):
    project = anywhere
    form = {"note": {"description": "Why?"}, "size": {"type": "number", "default": 1}}
    each = {"id": "each", "agent": "fail", "for_each": ["x", "y"], "wait_for": []}
    project.run(
        "submit",
        project.plan(step("a", "user", form=form), step("b", "user", form=form, wait_for=[]), each),
        "--id",
        "r",
    )
    told = project.run("wait", "r", status=3).err
    assert "- note (string): Why?\n  - size (number; default 1)" in told
    assert "asks for a form" in project.refused("approve", "r", "a")
    assert "did you mean 'size'" in project.refused("answer", "r", "a", "sise=2")
    project.run("answer", "r", "a", "note=it's two words")
    project.run("answer", "r", "b", '{"note": "a=b", "size": 2}')
    assert "not 'skp'" in project.refused("answer", "r", "each", "skp")
    assert sorted(project.json("answer", "r", "each", "skip")["answered"]) == ["each[0]", "each[1]"]
    steps = project.json("wait", "r")["steps"]
    assert [steps[name]["output"] for name in "ab"] == [
        {"note": "it's two words", "size": 1},
        {"note": "a=b", "size": 2},
    ]
