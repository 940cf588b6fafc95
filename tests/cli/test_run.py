"""`waybill run` and its companions, with no server."""

import json
import shlex
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing

import pytest

from tests.cli.support import step, team


def test_a_run_prints_its_result_and_the_same_id_prints_it_again(project):
    checked = step("a", "count", "{{ inputs.name }}", accept=[{"expect": "{{ output == 'x' }}"}])
    plan = project.plan(checked, step("b", "echo", "got {{ steps.a.output }}"), inputs={"name": {}})
    first = project.run("run", plan, "--id", "r", "--input", "name=x")
    assert first.out == "got x\n"
    assert "a VERIFIED" in first.err and "b DONE (unchecked)" in first.err

    project.write("tools.py", "raise ImportError('a finished run needs no agent')")
    again = project.json("run", plan, "--id", "r", "--input", "name=x")
    assert (again["id"], again["state"], again["output"]) == ("r", "COMPLETED", "got x")
    assert again["steps"]["a"].items() >= {"state": "VERIFIED", "output": "x", "attempts": 1, "error": None}.items()
    assert list(again["steps"]) == ["a", "b"] and again["steps"]["b"]["state"] == "DONE"
    assert project.json("status", "r") == again
    assert "replan" in project.refused("run", plan, "--id", "r", "--input", "name=y")
    assert "replan" in project.refused("run", project.plan(step("a", "echo")), "--id", "r")
    assert project.started == ["x"]
    assert stat.S_IMODE(project.home.stat().st_mode) == 0o700
    assert (project.home / ".gitignore").read_text() == "*\n"
    assert not list((project.home / "drivers").iterdir())


@pytest.mark.parametrize(
    ("agent", "arguments", "cause"),
    [
        ("ecko", [], "plan0.json:5: steps[0].agent: unknown agent 'ecko'; did you mean 'echo'?"),
        ("broken", [], "no_such_module"),
        ("echo", ["--input", "n=three"], "takes a number"),
        ("echo", ["--input", "m=3"], "unknown input 'm'"),
        ("echo", ["--input", b"n=\xff"], "not valid UTF-8"),
        ("echo", ["--input", "f=absent.txt"], "absent.txt does not exist"),
        ("echo", ["--id", "a/b"], "an id has up to 128 letters"),
        ("echo", ["--team", "absent.yaml"], "absent.yaml"),
    ],
)
def test_bad_input_starts_and_stores_nothing(project, agent, arguments, cause):
    project.write("waybill.yaml", team("echo", "count", broken={"python": "no_such_module:f"}))
    inputs = {"n": {"type": "number", "default": 1}, "f": {"type": "file", "default": "tools.py"}}
    plan = project.plan(step("a", agent), step("b", "count", "b", wait_for=[]), inputs=inputs)
    assert cause in project.refused("run", plan, "--json", *arguments)
    assert not project.home.exists() and not project.started


def test_submit_says_when_the_server_defines_an_agent_differently(project):
    project.serve("up")
    own = {"echo": {"command": ["rev"]}, "count": {"python": "tools:count"}}
    told = project.run("submit", project.plan(step("a", "echo"), step("b", "count", "b"), agents=own)).err
    assert "defines agent 'echo' differently" in told and "count" not in told


def test_commands_that_only_read_make_no_home(project):
    assert project.json("status") == {"runs": [], "agents": {}, "dead_letters": 0, "activity": []}
    assert project.json("validate", project.plan(step("a", "echo")))["valid"]
    for command in ("status", "wait", "receipts", "cancel"):
        assert "there is no run 'r'" in project.refused(command, "r")
    assert not project.home.exists()


def test_part_of_a_fleets_settings_is_not_taken_for_none(project):
    plan = project.plan(step("a", "echo"))
    assert "WAYBILL_URL is not set" in project.refused("submit", plan, WAYBILL_DATABASE_URL="postgresql:///x")
    assert "WAYBILL_BROKER_URL, WAYBILL_REDIS_URL" in project.refused("worker")
    assert "WAYBILL_TOKEN" in project.refused("orchestrator")
    assert "WAYBILL_LEASE_SECONDS='soon'" in project.refused("run", plan, WAYBILL_LEASE_SECONDS="soon")
    assert not project.home.exists()


def test_a_malformed_database_url_is_refused_unquoted(project):
    urls = {"WAYBILL_BROKER_URL": "amqp://unused.invalid", "WAYBILL_REDIS_URL": "redis://unused.invalid"}
    error = project.refused(
        "orchestrator", **urls, WAYBILL_DATABASE_URL="postgresql://me:sec/ret@x/y", WAYBILL_TOKEN="t"
    )
    assert "percent-encoded" in error and "sec" not in error


def test_agents_that_the_plan_does_not_name_load_when_a_step_reaches_them(project):
    project.write("waybill.yaml", team(broken={"python": "no_such_module:f"}, absent={"command": ["no-such-program"]}))
    agents = ("echo", "broken", "absent")
    plan = project.plan(*(step(agent, "delegate", agent, wait_for=[], on_failure="continue") for agent in agents))
    steps = project.json("run", plan)["steps"]
    assert steps["echo"]["output"] == "from afar" and steps["echo:1"]["parent"] == "echo"
    assert "no_such_module" in steps["broken"]["error"]
    assert "no-such-program" in steps["absent"]["error"]


def test_a_question_exits_3_with_the_command_that_answers(project):
    checked = step("draft", "echo", "text", accept=[{"agent": "user"}])
    plan = project.plan({"id": "each", "for_each": [1], "steps": [checked]}, step("then", "fail", "no luck"))
    project.write("elsewhere/tools.py", (project.folder / "tools.py").read_text())
    (project.folder / "waybill.yaml").rename(project.folder / "elsewhere/team.yaml")
    blocked = project.run("run", plan, "--id", "r", "--json", "--team", "elsewhere/team.yaml", status=3)
    steps = json.loads(blocked.out)["steps"]
    assert set(steps) == {"each", "each[0]", "each[0].draft", "then"}
    assert steps["then"]["reason"] == "waits for each"
    command = steps["each[0].draft"]["question"]["command"]
    assert command.startswith("waybill approve r 'each[0].draft' --shown ") and command in blocked.err
    assert "waybill resume r" in project.run(*shlex.split(command)[1:]).out
    assert "no process drives this run" in project.run("status", "r").out

    assert "waybill answer r then retry" in project.run("resume", "r", status=3).err
    assert "takes retry, skip" in project.refused("answer", "r", "then", "perhaps")
    project.run("answer", "r", "then", "reassign", "echo")
    done = project.json("wait", "r")
    assert done["output"] == "no luck"
    assert [check["by"] for check in done["steps"]["each[0].draft"]["checks"]] == ["user"]


def test_a_form_takes_pairs_whose_values_hold_spaces(project):
    plan = project.plan({"id": "ask", "agent": "user", "form": {"name": {}, "size": {"type": "number"}}})
    assert "waybill answer r ask name=VALUE size=VALUE" in project.run("run", plan, "--id", "r", status=3).err
    assert "not an approval" in project.refused("approve", "r", "ask")
    project.run("answer", "r", "ask", "name=two words", "size=3")
    assert project.json("wait", "r")["output"] == {"name": "two words", "size": 3}


def test_a_denied_or_cancelled_run_exits_1(project):
    plan = project.plan(step("ok", "user", "Ship it?"))
    for run_id in ("denied", "cancelled"):
        project.run("run", plan, "--id", run_id, status=3)
    project.run("deny", "denied", "ok", "not", "today")
    project.run("cancel", "cancelled")
    assert "not today" in project.run("wait", "denied", status=1).err
    assert project.json("resume", "cancelled", status=1)["state"] == "CANCELLED"
    assert "is FAILED, so it has no output" in project.refused("output", "denied")


def test_a_question_that_ran_out_while_nobody_drove_fails_its_run(project):
    (question,) = project.json("run", project.plan(step("ok", "user", timeout="3s")), "--id", "r", status=3)[
        "questions"
    ]
    time.sleep(max(0, question["expires_at"] - time.time()))
    assert "nobody answered" in project.run("wait", "r", status=1).err


def test_status_names_an_effect_whose_outcome_is_unknown(project):
    blocked = project.json("run", project.plan(step("a", "pay", retry_delay="1ms")), status=3)
    assert "the outcome of effect 'charge' is unknown" in blocked["steps"]["a"]["reason"]


def test_a_large_fan_out_is_folded(project):
    done = project.run("run", project.plan({"id": "each", "agent": "echo", "for_each": list(range(300))}), "--id", "r")
    assert json.loads(done.out) == list(range(300))
    assert len(done.err.splitlines()) < 60 and "300 DONE (unchecked)" in done.err
    assert "not shown: 280 DONE (unchecked)" in project.run("status", "r").out
    assert "each[299]" in project.run("status", "r", "--all").out


def test_replay_finds_damage_and_rebuilds_from_receipts_alone(project):
    def change(script):
        with closing(sqlite3.connect(project.home / "ledger.db")) as ledger:
            ledger.executescript(script)

    result = project.json("run", project.plan(step("a", "echo", "true value")), "--id", "r")
    receipts = [json.loads(line) for line in project.run("receipts", "r", "--json").out.splitlines()]
    assert [each["seq"] for each in receipts] == list(range(1, result["seq"] + 1))
    assert receipts[0].keys() >= {"seq", "step_id", "state", "actor", "owner_epoch", "at", "hash"}
    assert project.json("replay", "r")["equal"]

    change("DELETE FROM runs; DELETE FROM steps; DELETE FROM plans; DELETE FROM calls")
    assert "step r/a is not stored" in project.run("replay", "r", status=1).out
    project.run("replay", "r", "--rebuild")
    assert project.json("status", "r") == result

    change("UPDATE receipts SET bodies = replace(bodies, 'true value', 'forgery')")
    assert "does not match its hash" in project.run("replay", "r", "--rebuild", status=1).out
    assert project.run("output", "r").out == "true value"


def test_prune_removes_runs_only_when_asked(project):
    project.run("run", project.plan(step("a", "echo")), "--id", "ended")
    project.run("run", project.plan(step("a", "user")), "--id", "open", status=3)
    pruned = project.json("prune", "--older-than", "1ms")
    assert pruned["messages"] > 0 and pruned["runs"] == 0
    assert "--older-than" in project.refused("prune", "--runs")
    assert project.json("prune", "--runs", "--older-than", "30d")["runs"] == 0
    assert project.json("prune", "--runs", "--older-than", "1ms")["runs"] == 1
    assert [run["id"] for run in project.json("status")["runs"]] == ["open"]


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("waybill.cli.app", {"asyncio", "pydantic", "rich"}),
        ("waybill.cli.running", {"rich", "fastapi", "httpx", "aiormq", "asyncpg", "redis", "structlog"}),
        ("waybill.cli.working", {"waybill.ledger", "asyncpg", "sqlite3"}),
    ],
)
def test_a_command_imports_only_what_it_uses(project, module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], env=project.environment(), text=True)
    assert not unwanted & set(imported.split())
