"""Model and coding agents on real servers, served by workers that share no disk with each other or the orchestrator."""

import json
from functools import partial

import pytest

from tests.coding.bench import git
from tests.coding.replies import in_turn, verdict, write
from tests.commander.test_models import COMMANDER, MERGER, PLANNER, START, plan
from tests.fleet import Fleet, harness, until
from tests.fleet.services import FAULT_IN_LOG
from tests.models.server import ModelServer, call, stall
from tests.servers import clean_environment

NOTES = "notes " * 20_000  # too much to travel inline
STEPS = [
    {"id": "notes", "agent": "writer", "input": "Take notes.", "accept": [{"files": ["notes.txt"]}]},
    {"id": "fix", "agent": "coder", "input": "Add a file.", "repo": "app", "writes": ["src"]}
    | {"accept": [{"agent": "judge"}], "max_rounds": 2},
    {"id": "land", "agent": "merge", "from": "fix"},
]


@pytest.fixture
def fleet(tmp_path, postgres, rabbitmq, redis_server, monkeypatch):
    monkeypatch.setattr(harness, "clean_environment", partial(clean_environment, HOME=tmp_path))  # for the sessions
    database_url, broker_url = postgres.start().new_database(), rabbitmq.start().new_vhost()
    with Fleet(tmp_path, database_url, broker_url, redis_server.start().new_database()) as fleet:
        yield fleet
        assert not FAULT_IN_LOG.search(fleet.logs())
    postgres.drop_database(database_url)
    rabbitmq.delete_vhost(broker_url)


def coding(request):
    if request.api == "responses":
        return verdict("codex", True) if "b.txt" in request.history else verdict("codex", False, "one is missing")
    name = "b" if "one is missing" in request.history else "a"
    return in_turn(write("claude", f"src/{name}.txt", name), "Add files")(request)


def test_a_goal_is_met_though_a_worker_dies_in_mid_conversation(fleet, model, programs, tmp_path):
    def tool(cli, **entry):
        return {"cli": cli, "program": str(programs / cli), "base_url": model.url + "/v1" * (cli == "codex"), **entry}

    (repo := tmp_path / "app").mkdir()
    git(repo, "init", "-q")
    git(repo, "commit", "-qm", "First", "--allow-empty")
    model.always(coding)
    with ModelServer() as server:
        agents = {
            "commander": server.agent("boss"),
            "writer": server.agent("writer", tools=["write"]),
            "coder": tool("claude", capabilities=["edit"]),
            "judge": tool("codex"),
        }
        (tmp_path / "waybill.yaml").write_text(json.dumps({"agents": agents, "repos": {"app": {"url": str(repo)}}}))
        server.when(COMMANDER, START)
        server.when(PLANNER, plan(*STEPS))
        server.when(MERGER, "THE ANSWER")
        server.when("writer", call("write_file", path="out/notes.txt", content=NOTES), stall(), "Noted.", "Yes.")
        fleet.scale(workers=0)
        doomed = fleet.start_worker("--agent", "writer", disk="first")
        fleet.start_worker(*(f"--agent={name}" for name in ("commander", "organizer", "coder")), disk="second")
        fleet.start_worker("--agent=judge", "--agent=merge", disk="third")
        asking = fleet.api.call("ask", goal="Do it all.", id="r")["id"]
        until(lambda: len(server.seen_by("writer")) == 2, "the writer's second request")
        doomed.discard()
        fleet.start_worker("--agent", "writer", disk="fourth")

        (question,) = fleet.api.wait(asking, "BLOCKED")["questions"]
        assert question["step_id"] == "land", question["text"]
        fleet.cli("approve", asking, "land")
        run = fleet.api.wait(asking)
        assert fleet.cli("say", asking, "@writer All of it?").stdout == "Yes.\n"
        _, in_flight, repeated, follow_up = server.seen_by("writer")

    assert (run["output"], run["files"]["notes/notes.txt"]["size"]) == ("THE ANSWER", len(NOTES))
    assert git(repo, "ls-tree", "-r", "--name-only", "waybill/r").split() == ["src/a.txt", "src/b.txt"]
    assert in_flight.messages == repeated.messages and ("assistant", "Noted.") in follow_up.messages
    assert run["steps"]["fix"]["usage"]["tokens"] == 1100 * len(model.requests)
    assert "transcript" in run["steps"]["fix"]["records"]
