"""The team changes under a running fleet, and the broker tells its agents apart."""

import json

import pytest
from waybill.contracts.topology import REPORTS, mailbox

from tests.fleet import until
from tests.fleet.harness import WORK
from tests.fleet.outsider import depth, publish, take
from tests.fleet.plans import does, executions, finishes_once, step

ONE_SLOT = WORK | {"concurrency": 1}


@pytest.fixture(scope="module")
def fleet_options(rabbitmq):
    return {"agents": {"work": WORK}, "broker_management_url": rabbitmq.management_url}


def apply(fleet, file="waybill.yaml", **agents):
    """Workers follow `waybill.yaml`. Returns the new logins."""
    fleet.write_team({"work": WORK, **agents}, file)
    return json.loads(fleet.cli("team", "apply", file, "--json").stdout)["logins"]


def await_warning(fleet, run, text):
    until(lambda: any(text in warning for warning in fleet.api.status(run)["warnings"]), f"the warning {text!r}")


def test_status_names_a_new_agent_that_nobody_serves_and_a_running_worker_takes_it_up(fleet):
    workers = fleet.scale(workers=1)
    apply(fleet, "other.yaml", newcomer=WORK)
    run = fleet.api.submit(step("a", {"value": "hello"}, "newcomer"))
    assert "no worker serves agent 'newcomer'" in fleet.cli("status", run).stdout

    fleet.write_team({"work": WORK, "newcomer": WORK})
    assert finishes_once(fleet, run) == "hello"
    assert fleet.workers == workers


def test_a_worker_with_another_definition_rejects_by_name_and_a_running_attempt_keeps_its_version(fleet):
    fleet.scale(workers=1)
    apply(fleet, changing=WORK)
    running = fleet.api.submit(step("a", does("hold"), "changing"))
    fleet.facts.await_gate(running)
    changed = WORK | {"python": "fleet_agents:length"}
    apply(fleet, "other.yaml", changing=changed)

    run = fleet.api.submit(step("a", "four", "changing"))
    await_warning(fleet, run, "agent 'changing' is served with another revision")
    why = "its definition of agent 'changing'"
    until(lambda: any(why in str(each) for each in fleet.api.call("receipts", run_id=run)["receipts"]), "a rejection")
    assert executions(fleet, run) == {}

    fleet.write_team({"work": WORK, "changing": changed})
    until(lambda: not fleet.api.call("overview")["agents"]["changing"]["warning"], "the worker to follow the file")
    assert finishes_once(fleet, run) == 4
    fleet.facts.open_gate(running)
    assert finishes_once(fleet, running) == 1


def test_a_revoked_capability_stops_work_that_is_already_queued(fleet):
    fleet.scale(workers=1)
    apply(fleet, signer=ONE_SLOT | {"capabilities": ["sign"]})
    running = fleet.api.submit(step("a", does("hold"), "signer", requires=["sign"]))
    fleet.facts.await_gate(running)
    # More than its mailbox is given, so that some wait there and some in the ledger.
    queued = fleet.api.submit(step("a", {}, "signer", requires=["sign"], for_each=[0] * 70, on_failure="continue"))
    apply(fleet, "other.yaml", signer=ONE_SLOT)  # the worker still believes in the capability
    fleet.facts.open_gate(running)

    errors = [each["error"] for each in fleet.api.wait(queued)["steps"].values() if each["agent"]]
    assert errors == ["agent 'signer' lacks the capability 'sign'"] * 70
    assert finishes_once(fleet, running) == 1
    assert executions(fleet, queued) == {}


def test_a_worker_works_under_a_confined_login_and_a_forged_sender_is_a_dead_letter(fleet):
    fleet.scale(workers=0)
    logins = apply(fleet, honest=WORK, forger=WORK)
    run = fleet.api.submit(step("a", does("effect", key="k"), "honest"))
    request = json.loads(until(lambda: take(logins["honest"], mailbox("default", "honest")), "the request"))
    echoed = {name: request[name] for name in ("schema_version", "project", "task_id", "run_id", "step_id", "dispatch")}
    claim = {
        "kind": "step.accept",
        "sender": "honest",
        "recipient": "orchestrator",
        "input_hash": request["input_hash"],
    }
    publish(
        logins["forger"], REPORTS, json.dumps(echoed | claim | {"message_id": "m", "reply_to": "honest.w"}).encode()
    )

    (letter,) = until(lambda: fleet.api.call("dead/list")["letters"], "a dead letter")
    assert (letter["owner"], letter["reason"].partition(":")[0]) == ("forger", "forged sender")
    assert "forged sender" in fleet.api.try_call("dead/retry", letter_id=letter["id"]).json()["error"]
    fleet.api.call("dead/drop", letter_id=letter["id"])
    assert fleet.api.status(run)["steps"]["a"]["attempts"] == 0

    fleet.start_worker("--agent", "honest", broker_url=logins["honest"])
    assert finishes_once(fleet, run) == "made k"
    assert fleet.api.call("dead/list")["total"] == 0


def test_a_request_that_the_broker_gave_up_on_can_be_retried(fleet):
    fleet.scale(workers=0)
    apply(fleet, unlucky=WORK)
    run = fleet.api.submit(step("a", {"value": "delivered"}, "unlucky"))
    queue = fleet.urls["broker"], mailbox("default", "unlucky")
    until(lambda: take(*queue, reject=True), "the request")
    (letter,) = until(lambda: fleet.api.call("dead/list")["letters"], "a dead letter")
    assert letter["owner"] == "unlucky"

    waiting = until(lambda: depth(*queue), "the orchestrator to send the request again by itself")
    fleet.cli("dead", "retry", letter["id"])
    until(lambda: depth(*queue) > waiting, "the dead letter to be delivered too")
    assert fleet.api.call("dead/list")["total"] == 0
    fleet.scale(workers=1)
    assert finishes_once(fleet, run) == "delivered"
