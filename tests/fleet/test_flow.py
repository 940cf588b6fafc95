"""Failing arms, large values and mail that cannot be used."""

import json

import pytest
from waybill.contracts.limits import MAX_INLINE_BYTES
from waybill.contracts.topology import REPORTS, mailbox

from tests.fleet import until
from tests.fleet.harness import WORK
from tests.fleet.outsider import publish
from tests.fleet.plans import chain, does, executions, finishes_once, step

BROKER_LIMIT_BYTES = 128 * 1024**2  # RabbitMQ 3's default; 4 takes an eighth of it


@pytest.fixture(scope="module")
def fleet_options():
    return {"agents": {"work": WORK, "length": WORK | {"python": "fleet_agents:length"}}}


def diamond(middle, **fields):
    return (
        step("first", {"value": 1}),
        step("middle", middle, wait_for=["first"], **fields),
        step("last", {"value": "{{ steps.middle.output }}"}),
        step("other", does("hold", value="other"), wait_for=["first"]),
        step("join", {"value": ["{{ steps.last.output }}", "{{ steps.other.output }}"]}),
    )


def test_a_failure_in_the_middle_of_an_arm_ends_the_run_and_marks_its_dependants(fleet):
    fleet.scale(workers=1)
    run = fleet.api.submit(*diamond(does("fail"), on_failure="abort_plan"))
    states = {name: each["state"] for name, each in fleet.api.wait(run, "FAILED")["steps"].items()}
    assert states == {"first": "DONE", "middle": "FAILED"} | dict.fromkeys(["last", "other", "join"], "CANCELLED")
    assert not executions(fleet, run).keys() & {"last", "join"}


def test_an_arm_that_succeeds_on_its_second_attempt_joins_once(fleet):
    fleet.scale(workers=1)
    run = fleet.api.submit(*diamond(does("flaky", value="at last"), retry_delay=0.1))
    fleet.facts.open_gate(run)
    assert fleet.api.wait(run)["output"] == ["at last", "other"]
    assert executions(fleet, run) == {"first": 1, "middle": 2, "last": 1, "other": 1, "join": 1}


def test_a_result_above_the_brokers_limit_and_a_join_of_twenty_large_ones_pass_by_reference(fleet):
    fleet.scale(workers=1)
    letters, size = "abcdefghijklmnopqrst", 1024**2
    huge = fleet.api.submit(
        step("make", does("text", size=BROKER_LIMIT_BYTES + 1)), step("count", "{{ steps.make.output }}", "length")
    )
    joined = fleet.api.submit(
        step("make", does("text", size=size, letter="{{ item }}"), for_each=list(letters)),
        step("join", does("measure", texts="{{ steps.make.output }}")),
    )
    assert finishes_once(fleet, fleet.api.submit(*chain(3))) == 3
    assert finishes_once(fleet, huge) == BROKER_LIMIT_BYTES + 1
    assert finishes_once(fleet, joined) == [[letter, size] for letter in letters]
    for run in (huge, joined):
        assert max(len(json.dumps(receipt)) for receipt in fleet.api.receipts(run)) < MAX_INLINE_BYTES


def test_a_missing_artifact_fails_the_step_that_needs_it_by_name(fleet):
    fleet.scale(workers=1)
    run = fleet.api.submit(
        step("make", does("text", size=2 * MAX_INLINE_BYTES)),
        step("pause", does("hold"), wait_for=["make"]),
        step("count", "{{ steps.make.output }}", "length", wait_for=["pause"], on_failure="abort_plan"),
    )
    sha256 = fleet.api.await_step(run, "make", "DONE")["output_ref"]["sha256"]
    (artifact,) = fleet.folder.rglob(sha256)
    artifact.unlink()
    fleet.facts.open_gate(run)
    assert f"artifact {sha256} is not in" in fleet.api.wait(run, "FAILED")["steps"]["count"]["error"]


def test_bad_messages_ahead_of_a_good_one_become_dead_letters_that_can_be_shown_retried_and_dropped(fleet):
    fleet.scale(workers=1)
    fleet.api.wait(fleet.api.submit(step("a")))  # so its mailbox has been made
    bad = {b"": "is empty", b"\xff\xfe": "not UTF-8", b'{"kind": ': "not JSON", b'{"schema_version": "2.0"}': "'2.0'"}
    bad[b"x" * (15 * 2**20 + 1)] = "the limit is 15728640"
    owners = {mailbox("default", "work"): "work", REPORTS: None}
    for address in owners:
        publish(fleet.urls["broker"], address, *bad)
    assert finishes_once(fleet, fleet.api.submit(step("a", {"value": "good"}))) == "good"

    until(lambda: fleet.api.call("dead/list")["total"] == 10, "ten dead letters")
    letters = json.loads(fleet.cli("dead", "list", "--json").stdout)["letters"]
    found = {(each["address"], each["owner"], why) for each in letters for why in bad.values() if why in each["reason"]}
    assert found == {(address, owner, why) for address, owner in owners.items() for why in bad.values()}
    letter = next(each["id"] for each in letters if "UTF-8" in each["reason"])
    assert r"\xff\xfe" in fleet.cli("dead", "show", letter).stdout
    assert "not UTF-8" in fleet.cli("dead", "retry", letter, status=2).stderr
    assert fleet.api.call("dead/list")["total"] == 10
    fleet.cli("dead", "drop", letter)
    assert {each["id"] for each in fleet.api.call("dead/list")["letters"]} == {each["id"] for each in letters} - {
        letter
    }
