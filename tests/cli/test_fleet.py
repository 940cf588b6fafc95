"""`orchestrator`, `worker` and the commands that look after a fleet, on real servers."""

import asyncio
import json
import os
import signal

import httpx
import pytest
from waybill.broker.rabbitmq import RabbitBroker
from waybill.contracts import topology

from tests.cli.support import TOKEN, eventually, step, team
from tests.servers import Proxy
from tests.servers.ports import claim_port


@pytest.fixture
def fixed_port(project):
    with claim_port() as claim:
        project.variables["WAYBILL_LISTEN"] = f"127.0.0.1:{claim.getsockname()[1]}"
        yield project.variables["WAYBILL_LISTEN"]


def test_wait_survives_a_restart_which_undoes_no_team(project, servers, for_workers, fixed_port):
    project.write("waybill.yaml", team("gate"))
    project.start("worker", **for_workers)
    orchestrator = project.serve("orchestrator", **servers)
    wrong = project.plan(step("a", "gait"))
    assert f"{wrong}:5: steps[0].agent: unknown agent 'gait'" in project.refused("submit", wrong)
    project.run("submit", project.plan(step("a", "gate", "a")), "--id", "r")
    waiting = project.start("wait", "r")
    waiting.line("run r")
    project.at_gate("a")
    owned = eventually(lambda: (a := project.json("status", "r")["steps"]["a"])["progress"] and a)
    assert (owned["state"], owned["progress"]) == ("WORKING", "at the gate a") and owned["epoch"]
    assert project.json("status")["agents"]["gate"]["workers"] == [owned["worker"]]
    assert "no logins were made" in project.run("team", "apply", project.write("later.yaml", team("gate", "echo"))).out

    orchestrator.terminate()
    orchestrator.ends()
    waiting.line("trying again")
    project.open_gate("a")
    orchestrator = project.serve("orchestrator", **servers)
    assert waiting.ends().out == "a\n" and project.started == ["a"]
    assert list(project.json("team", "show")["agents"]) == ["gate", "echo"]

    orchestrator.kill()
    orchestrator.wait()
    project.write("waybill.yaml", team("count"))
    project.serve("orchestrator", **servers)
    assert list(project.json("team", "show", WAYBILL_URL="", **servers)["agents"]) == ["count"]


def test_a_worker_with_another_home_finds_the_orchestrators_artifacts(project, servers, for_workers):
    project.write("waybill.yaml", team("echo"))
    project.serve("orchestrator", **servers)
    project.start("worker", **for_workers, WAYBILL_HOME="elsewhere")
    large = "x" * 100_000
    project.run("submit", project.plan(step("a", "echo", large)), "--id", "r")
    assert project.json("wait", "r")["output"] == large


def test_a_missing_worker_is_named(project, servers, for_workers):
    project.write("waybill.yaml", team("echo"))
    project.serve("orchestrator", **servers)
    project.run("submit", project.plan(step("a", "echo", "a")), "--id", "r")
    waiting = project.start("wait", "r")
    waiting.line("no worker serves agent 'echo'")
    project.start("worker", "--agent", "echo", **for_workers, WAYBILL_HOME="elsewhere")
    assert waiting.ends().out == "a\n"


def test_an_orchestrator_waits_for_its_database(project, servers, fixed_port):
    with Proxy(servers["WAYBILL_DATABASE_URL"]) as proxy, httpx.Client(trust_env=False) as http:
        proxy.refuse(True)
        orchestrator = project.start(
            "orchestrator", **servers | {"WAYBILL_DATABASE_URL": proxy.url}, WAYBILL_TOKEN=TOKEN
        )
        orchestrator.line("waiting for a server")
        assert http.get(f"http://{fixed_port}/healthz").status_code == 200
        assert http.get(f"http://{fixed_port}/readyz").status_code == 503
        proxy.refuse(False)
        orchestrator.line("orchestrator ready")
        assert http.get(f"http://{fixed_port}/readyz").status_code == 200


def test_sigterm_drains_a_worker_and_a_second_signal_hands_back(project, servers, for_workers):
    project.write("waybill.yaml", team("gate"))
    first = project.start("worker", **for_workers)
    project.serve("orchestrator", **servers)
    project.run("submit", project.plan(step("a", "gate", "a"), step("b", "gate", "b", max_attempts=1)), "--id", "r")
    project.at_gate("a")
    first.terminate()
    first.line("draining")
    project.open_gate("a")
    first.ends()
    assert project.started == ["a"]

    second = project.start("worker", **for_workers)
    project.at_gate("b")
    second.terminate()
    second.line("draining")
    second.terminate()
    second.ends()
    third = project.start("worker", **for_workers)
    project.at_gate("b", times=2)
    third.send_signal(signal.SIGINT)
    third.ends(130)
    project.open_gate("b")
    project.start("worker", **for_workers)
    assert project.run("wait", "r").out == "b\n"


def test_status_names_an_unserved_agent_and_a_worker_follows_its_file(project, servers, for_workers):
    project.write("waybill.yaml", team("echo", cat={"command": ["cat"]}))
    project.write("workers.yaml", team("count", cat={"command": ["cat", "-"]}))
    worker = project.start("worker", "--team", "workers.yaml", **for_workers)
    project.serve("orchestrator", **servers)
    project.run("submit", project.plan(step("a", "echo", "x"), step("b", "cat", "y")), "--id", "r")
    shown = eventually(lambda: "another revision" in (out := project.run("status", "r").out) and out)
    assert "no worker serves agent 'echo'" in shown and "in the mailbox of agent echo" in shown
    project.write("workers.yaml", "agents: [")
    worker.line("cannot be served")
    project.write("workers.yaml", team("echo", cat={"command": ["cat"]}))
    assert project.run("wait", "r").out == "y\n"


def test_team_apply_makes_rotates_and_removes_logins(project, servers, for_workers, rabbitmq):
    def logins():
        return {user["name"] for user in rabbitmq.api("GET", "users")}

    project.write("waybill.yaml", team("echo", "count"))
    orchestrator = project.serve("orchestrator", **servers, WAYBILL_BROKER_MANAGEMENT_URL=rabbitmq.management_url)
    made = project.json("team", "apply")["logins"]
    assert set(made) == {"echo", "count"} and httpx.URL(made["count"]).username in logins()
    assert "no logins were made" in project.run("team", "apply").out

    project.write("waybill.yaml", team("echo"))
    applied = project.json("team", "apply", "--rotate", "echo")
    assert (applied["version"], applied["removed_logins"]) == (2, ["count"])
    assert applied["logins"]["echo"] != made["echo"] and httpx.URL(made["count"]).username not in logins()
    project.start("worker", "--agent", "echo", **for_workers | {"WAYBILL_BROKER_URL": applied["logins"]["echo"]})
    project.run("submit", project.plan(step("a", "echo", "confined")), "--id", "r")
    assert project.run("wait", "r").out == "confined\n"
    assert httpx.URL(made["echo"]).password not in orchestrator.err


def test_dead_letters_are_listed_retried_and_dropped(project, servers):
    async def publish(*messages):
        broker = RabbitBroker(servers["WAYBILL_BROKER_URL"])
        for message in messages:
            await broker.publish(topology.REPORTS, message)
        await broker.close()

    def report(worker):
        where = {"project": "default", "task_id": "r/a", "run_id": "r", "step_id": "a", "dispatch": 1}
        who = {"sender": "echo", "recipient": "orchestrator", "reply_to": worker}
        return json.dumps({"schema_version": "1.0", "kind": "step.accept", "message_id": "m", **where, **who}).encode()

    project.serve("orchestrator", **servers)
    asyncio.run(publish(b"\xff\x1b[31m", report("one"), report("two")))
    eventually(lambda: project.json("status")["dead_letters"] == 2)
    garbage, clash = sorted(project.json("dead", "list")["letters"], key=lambda letter: letter["size"])
    assert "\\xff\\x1b[31m" in project.run("dead", "show", garbage["id"]).out
    assert "stays: the message is not UTF-8" in project.refused("dead", "retry", garbage["id"])
    assert "stays: message id m came before" in project.refused("dead", "retry", clash["id"])
    project.run("prune", "--older-than", "1ms")  # the inbox forgets the id
    project.run("dead", "retry", clash["id"])
    project.run("dead", "drop", garbage["id"])
    assert project.run("dead", "list").out == "no dead letters\n"
    assert "no dead letter" in project.refused("dead", "drop", garbage["id"])


def test_a_second_fleet_is_refused_the_vhost_and_may_not_prune_the_artifacts(project, servers, postgres):
    project.write("waybill.yaml", team("echo"))
    first = project.serve("orchestrator", **servers)
    (signature,) = (project.home / "artifacts/.fleets").iterdir()
    others = servers | {"WAYBILL_DATABASE_URL": postgres.new_database()}
    assert "another ledger uses this vhost" in project.start("orchestrator", **others).ends(2).err
    first.kill()
    first.wait()
    project.serve("orchestrator", **others)

    artifact = project.home / "artifacts/default" / ("0" * 64)
    artifact.parent.mkdir()
    artifact.touch()
    os.utime(artifact, (0, 0))
    for sign_of_another in (signature, project.home / "ledger.db"):
        sign_of_another.touch()
        assert project.refused("prune").endswith(f"remove {sign_of_another}\n") and artifact.exists()
        sign_of_another.unlink()
    assert project.json("prune")["artifacts"] == 1
