"""What the lifecycle forbids: tried on `apply`, and then with envelopes."""

from copy import deepcopy

import pytest
from waybill.contracts.receipt import Receipt, receipt_json
from waybill.contracts.topology import Speaker
from waybill.core.lifecycle import Forbidden, apply, subject
from waybill.core.slice import Slice

from tests.scenarios.agents import echo, overhear, running, slow, step
from tests.simulator.network import PROJECT

OWNER = "a@w2"


class Replayed:
    """A real step's receipts, applied up to one of its states."""

    def __init__(self, stage, state):
        world = stage({"a": echo})
        world.submit([step("s", "a", accept=[{"expect": "{{ output == 1 }}"}])])
        world.finish()
        self.slice = Slice(PROJECT)
        for fields in world.receipts:
            self.step = apply(self.slice, receipt := Receipt(**fields), receipt_json(receipt))
            if (receipt.step_id, receipt.state) == ("s", state):
                break

    def write(self, state, actor, epoch=None, **changes):
        fields = {"run_id": "r", "step_id": "s", "kind": "tried", "at": "", "facts": {}, "changes": changes}
        seq = self.slice.runs["r"].seq + 1
        receipt = Receipt(seq=seq, state=state, actor=actor, owner_epoch=epoch or self.step.epoch, **fields)
        apply(self.slice, receipt, receipt_json(receipt))

    def refuses(self, why, *arguments, **changes):
        before = deepcopy(self.slice)
        with pytest.raises(Forbidden, match=why):
            self.write(*arguments, **changes)
        assert self.slice == before


@pytest.mark.parametrize("actor", [OWNER, "orchestrator"])
@pytest.mark.parametrize("state", ["WORKING", "DONE"])
def test_apply_refuses_to_skip_the_acknowledgement(stage, state, actor):
    Replayed(stage, "REQUESTED").refuses(f"no step goes from REQUESTED to {state}", state, actor)


@pytest.mark.parametrize("actor", ["orchestrator", "user", "b@w2", "ab@w2"])
def test_apply_takes_an_acknowledgement_only_from_the_receiver(stage, actor):
    requested = Replayed(stage, "REQUESTED")
    requested.refuses("only the receiver", "ACKNOWLEDGED", actor)
    requested.write("ACKNOWLEDGED", OWNER)


@pytest.mark.parametrize(
    ("flaw", "why"),
    [
        (None, "needs evidence"),
        ({"passed": False}, "passing"),
        ({"subject": "0"}, "another output"),
        ({"by": "a"}, "did"),
    ],
)
def test_apply_verifies_only_on_anothers_evidence_of_this_output(stage, flaw, why):
    done = Replayed(stage, "DONE")
    sound = {"check": "c", "by": "b", "subject": subject(done.step), "passed": True, "findings": []}
    done.refuses(why, "VERIFIED", "orchestrator", evidence=[sound, sound | flaw] if flaw else [])
    done.refuses("only the orchestrator", "VERIFIED", OWNER, evidence=[sound])
    done.write("VERIFIED", "orchestrator", evidence=[sound])


def test_apply_refuses_a_second_owner_and_another_epoch(stage):
    working = Replayed(stage, "WORKING")
    working.refuses("already belongs to", None, "orchestrator", owner="w9")
    working.refuses("only the", "DONE", "a@w9")
    working.refuses("only the", "DONE", OWNER, working.step.epoch - 1)
    working.refuses("is not its open attempt", None, "a@w9", summary="mine")
    working.write("DONE", OWNER)


def test_apply_refuses_a_write_to_a_final_state(stage):
    verified = Replayed(stage, "VERIFIED")
    verified.refuses("which is final", None, "orchestrator", output={"data": 2})
    verified.refuses("no step goes from VERIFIED", "FAILED", "orchestrator")


def assert_dead_letter(world, message, why):
    before = world.run()
    world.deliver(message)
    assert world.run() == before
    (letter,) = world.dead_letters()
    assert why in letter.reason


def as_report(accept, kind, epoch, **fields):
    body = {"started_at": 0, "output": {"data": "unearned"}}
    return accept.altered(kind=kind, message_id="made-up", owner_epoch=epoch, body=body, **fields)


@pytest.mark.parametrize("kind", ["step.started", "step.done"])
def test_a_report_on_a_request_that_was_never_granted_is_refused(stage, kind):
    world = stage({"a": echo})
    world.submit([step("s", "a")])
    assert_dead_letter(world, as_report(world.catch("step.accept"), kind, 1), "never granted")


@pytest.mark.parametrize("kind", ["step.started", "step.done"])
def test_a_report_on_a_request_granted_ahead_must_carry_its_accept(stage, kind):
    world = stage({"a": echo})
    world.submit([step("first", "a"), step("s", "a")])
    done = world.catch("step.done", step="s")
    assert_dead_letter(world, as_report(done, kind, done.envelope["owner_epoch"]), "carries no accept")


def test_another_agent_cannot_accept_a_request(stage):
    world = stage({"a": echo, "b": echo})
    world.submit([step("s", "a")])
    accept = world.catch("step.accept").altered(sender="b")._replace(speaker=Speaker(PROJECT, "b"))
    assert_dead_letter(world, accept, "'b' may not answer for it")


def test_no_envelope_lets_the_doer_verify(stage):
    world = stage({"a": echo})
    world.submit([step("s", "a", accept=[{"agent": "user"}])])
    done = world.catch("step.done")
    world.deliver(done.altered(evidence_refs=["trust me"]))
    assert world.step("s").state == "DONE"
    assert_dead_letter(world, done.altered(kind="step.verified", message_id="made-up"), "not an envelope")


def test_a_second_worker_can_neither_accept_nor_finish_an_owned_attempt(stage):
    world = stage({"a": slow})
    world.submit([step("s", "a")])
    accept = overhear(world, "step.accept")
    epoch = running(world, "s").epoch
    with world.trap("step.grant", "step.revoke") as answers:
        world.deliver(accept.altered(reply_to="w9", message_id="w9.1"))
    assert [each.envelope["kind"] for each in answers] == ["step.revoke"]
    assert_dead_letter(world, as_report(accept, "step.done", epoch, reply_to="w9"), "never granted to w9")


def test_an_agent_without_the_capability_is_sent_no_request(stage):
    world = stage({"a": echo})
    world.submit([step("s", "a", requires=["edit"], on_failure="abort_plan")])
    assert world.finish() == "FAILED"
    assert "lacks the capability 'edit'" in world.step("s").error
    assert "requested" not in world.story("s")


def test_a_worker_rejects_a_request_that_needs_a_capability_that_its_agent_lacks(stage):
    world = stage({"a": echo})
    world.submit([step("s", "a")])
    request = world.catch("step.request")
    with world.trap("step.accept", "step.reject") as answers:
        world.deliver(request.altered(body=request.envelope["body"] | {"requires": ["edit"]}))
    assert [each.envelope["body"]["reason"] for each in answers] == ["capability"]


def test_an_accept_is_not_granted_once_the_capability_is_revoked(stage):
    world = stage({"a": (echo, {"capabilities": ["edit"]})})
    world.submit([step("s", "a", requires=["edit"], on_failure="abort_plan")])
    accept = world.catch("step.accept")
    world.change_agent("a", capabilities=[])
    world.deliver(accept)
    assert (world.run().state, world.executions) == ("FAILED", [])


def test_the_owner_cannot_overwrite_its_final_result(stage):
    world = stage({"a": echo})
    world.submit([step("s", "a")])
    done = overhear(world, "step.done")
    before = world.run()
    world.deliver(as_report(done, "step.done", done.envelope["owner_epoch"]))
    assert (world.run(), world.output("s")) == (before, 1)
