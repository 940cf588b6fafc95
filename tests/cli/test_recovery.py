"""Embedded processes that are interrupted, killed, or share a home."""

import json
import random
import shutil
import signal
import sqlite3
import time
from contextlib import closing, suppress

import psutil
import pytest

from tests.cli.support import eventually, step


def finished_steps(project):
    location = f"file:{project.home}/ledger.db?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(location, uri=True)) as ledger:
        return {task.partition("/")[2] for (task,) in ledger.execute("SELECT task_id FROM steps WHERE state='DONE'")}
    return set()


def is_dead(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_killed_at_many_moments_it_repeats_no_finished_step(project):
    chain = [step(f"s{n}", "count", f"s{n}") for n in range(24)]
    items = [f"each[{n}]" for n in range(24)]
    plan = project.plan(*chain, {"id": "each", "agent": "count", "for_each": items})
    moments, starts_when_finished, kills = random.Random(1), {}, 0
    # First as the home and then the ledger appear; after that in and between steps.
    triggers = [project.home.exists, (project.home / "ledger.db").exists]
    while True:
        before = len(project.started)
        process = project.start("run", plan, "--id", "r", "--json")
        trigger = triggers.pop(0) if triggers else lambda before=before: len(project.started) > before + 1
        eventually(lambda trigger=trigger, process=process: trigger() or process.poll() is not None)
        time.sleep(moments.uniform(0, 0.12) * (kills >= 2))
        process.kill()
        if process.wait() != -signal.SIGKILL:
            break
        kills += 1
        for name in finished_steps(project):
            starts_when_finished.setdefault(name, project.started.count(name))
    assert json.loads(process.ends().out)["output"] == items
    assert kills >= 6 and len(starts_when_finished) >= 24
    assert {name: project.started.count(name) for name in starts_when_finished} == starts_when_finished
    assert set(project.started) == {each["id"] for each in chain} | set(items)
    project.run("replay", "r")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing_behind_and_names_resume(project, number):
    plan = project.plan(step("a", "count", "a"), step("b", "gate", "b", max_attempts=1))
    process = project.start("run", plan, "--id", "r")
    runner = project.at_gate("b")
    family = psutil.Process(process.pid).children(recursive=True)
    assert runner in [each.pid for each in family]
    process.send_signal(number)
    assert "waybill resume r" in process.ends(128 + number).err
    assert all(map(is_dead, family))
    project.open_gate("b")
    assert project.run("resume", "r").out == "b\n"
    assert project.started == ["a", "b", "b"]


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_project_resumes_with_its_own_team(project, tmp_path, carry):
    project.run("run", project.plan(step("ok", "user"), step("a", "count", "a")), "--id", "r", status=3)
    project.folder = carry(project.folder, tmp_path / "elsewhere")
    if carry is shutil.copytree:  # the original could have run on, so a copy must be vouched for
        project.run("restore", "--complete")
    project.run("approve", "r", "ok")
    assert project.run("resume", "r").out == "a\n"
    assert project.started == ["a"]


def test_two_processes_in_one_home_leave_each_others_steps_alone(project):
    project.variables["WAYBILL_LEASE_SECONDS"] = 1
    plan = project.plan(step("a", "gate", "{{ run.id }}"))
    one, two = project.start("run", plan, "--id", "one"), project.start("run", plan, "--id", "two")
    project.at_gate("one"), project.at_gate("two")
    follower = project.start("run", plan, "--id", "one")
    follower.line("run one")
    eventually(lambda: project.json("status", "one")["steps"]["a"]["progress"] == "at the gate one")
    project.run(
        "run", project.plan(step("long", "gate", "never", timeout="2s", max_attempts=1)), status=3
    )  # two leases
    project.open_gate("one"), project.open_gate("two")
    assert [each.ends().out for each in (one, two, follower)] == ["one\n", "two\n", "one\n"]
    assert sorted(project.started) == ["never", "one", "two"]


def test_a_follower_takes_over_when_the_driver_dies(project):
    driver = project.start("run", project.plan(step("a", "count", "a"), step("b", "gate", "b")), "--id", "r")
    project.at_gate("b")
    followers = [project.start("wait", "r") for _ in range(2)]
    for follower in followers:
        follower.line("run r")
    driver.kill()
    project.at_gate("b", times=2)
    project.open_gate("b")
    assert [follower.ends().out for follower in followers] == ["b\n", "b\n"]
    assert project.started == ["a", "b", "b"]


def test_another_process_answers_and_cancels_a_live_run(project):
    steps = step("long", "gate", "long"), step("ok", "user", wait_for=[]), step("then", "count", "then")
    driver = project.start("run", project.plan(*steps), "--id", "r")
    runner = psutil.Process(project.at_gate("long"))
    project.run("approve", "r", "ok")
    eventually(lambda: "then" in project.started)
    project.run("cancel", "r")
    assert "run r CANCELLED" in driver.ends(1).err
    assert is_dead(runner)


def test_up_makes_a_token_and_adopts_the_runs_of_its_team_only(project):
    project.run("submit", project.plan(step("a", "count", "ours")), "--id", "ours")
    project.run("submit", project.plan(step("a", "cat"), agents={"cat": {"command": ["cat"]}}), "--id", "theirs")
    up = project.start("up")
    eventually(lambda: project.started)
    variables = dict(pair.split("=", 1) for pair in up.out.splitlines()[0].split()[1:])
    assert project.run("wait", "ours", **variables).out == "ours\n"
    assert project.json("status", "theirs", **variables)["undriven"]
    port = variables["WAYBILL_URL"].removeprefix("http://")
    assert "cannot listen" in project.refused("up", WAYBILL_LISTEN=port)
    up.terminate()
    up.ends()
