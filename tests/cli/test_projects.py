"""`token` and `--project`, as a user types them: with no server, under `up`, and on a fleet."""

import getpass
import json
import shlex

from typer.main import get_command
from waybill.cli.app import app

from tests.cli.support import step, team


def test_every_command_takes_a_project():
    def lacking(command, path):
        if not any("--project" in option.opts for option in command.params):
            yield path
        else:
            for name, inner in getattr(command, "commands", {}).items():
                yield from lacking(inner, f"{path} {name}")

    assert list(lacking(get_command(app), "waybill")) == ["waybill step"]


def test_projects_share_a_home_and_up_serves_several(project):
    project.write("waybill.yaml", team("echo"))
    project.write("shop.yaml", team("count"))
    ask = project.plan(step("ok", "user", "Ship it?"))
    asked = project.run("run", ask, "--id", "r", "--project", "shop", "--team", "shop.yaml", status=3).err
    assert "no run 'r'" in project.refused("status", "r")
    assert "WAYBILL_PROJECT" in project.refused("status", "--project", "")
    suggested = next(line for line in asked.splitlines() if " approve r " in line)
    (question,) = project.json("status", "r", WAYBILL_PROJECT="shop")["questions"]
    assert question["command"].startswith("waybill --project shop approve r") and f"  {question['command']}" in asked
    project.run(*shlex.split(suggested.partition("waybill ")[2]))
    token = project.run(
        "token", "create", "ci", "--role", "submit", "--expires", "30d", WAYBILL_PROJECT="shop"
    ).out.strip()

    up = project.serve("up", "--also", "shop=shop.yaml")
    project.run("submit", project.plan(step("a", "count", "theirs")), "--id", "s", WAYBILL_TOKEN=token)
    assert project.json("wait", "s", "--project", "shop")["output"] == "theirs"
    assert "needs the role 'approve'" in project.refused("approve", "r", "ok", WAYBILL_TOKEN=token)
    receipts = project.run("receipts", "r", "--json", WAYBILL_TOKEN=token).out.splitlines()
    assert {json.loads(line)["actor"] for line in receipts} == {"orchestrator", f"user:{getpass.getuser()}"}
    project.run("token", "revoke", "ci", "--project", "shop")
    assert "'ci' was revoked" in project.refused("status", WAYBILL_TOKEN=token)
    listing = project.run("--project", "shop", "token", "list").out
    assert "revoked" in listing and token not in listing + up.err


def test_a_fleet_keeps_each_projects_team_and_workers_apart(project, servers, for_workers):
    project.write("waybill.yaml", {"agents": {"agent": {"python": "tools:echo"}}})
    project.write("shop.yaml", {"agents": {"agent": {"python": "tools:large"}}})
    project.start("worker", **for_workers)
    project.start("worker", "--project", "shop", "--team", "shop.yaml", **for_workers)
    project.serve("orchestrator", **servers)
    admin = {"WAYBILL_TOKEN": project.json("token", "create", "boss", "--role", "admin", "--project", "shop")["token"]}
    project.run("team", "apply", "shop.yaml", **admin)
    plan = project.plan(step("a", "agent", 40_000))
    for who, output in (({}, 40_000), (admin, "é" * 40_000)):
        project.run("submit", plan, "--id", "r", **who)
        assert project.json("wait", "r", **who)["output"] == output
    assert "belongs to project 'shop'" in project.refused("team", "apply", "--project", "default", **admin)
