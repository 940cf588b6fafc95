"""Any message may be lost, repeated, late or false."""

from types import SimpleNamespace

import pytest
from waybill.contracts.errors import Unavailable
from waybill.contracts.limits import MAILBOX_WINDOW, MAX_INLINE_BYTES, NARROW_WINDOW
from waybill.contracts.topology import REPORTS, Speaker, mailbox

from tests.scenarios.agents import alone, echo, overhear, running, slow, step
from tests.simulator.clock import finish
from tests.simulator.network import PROJECT, Message
from tests.simulator.orchestrator import CRASH_POINTS

ONCE = ["created", "queued", "requested", "accepted", "started", "done"]


@pytest.mark.parametrize("point", CRASH_POINTS)
@pytest.mark.parametrize("report", ["step.accept", "step.done"])
def test_an_orchestrator_crashes_around_a_commit(stage, report, point):
    world = stage({"a": echo})
    world.submit([step("first", "a"), step("second", "a", "{{ steps.first.output + 1 }}")])
    message = world.catch(report)
    world.orchestrators[0].fails_at = point
    world.deliver(message)
    assert not world.orchestrators[0].alive
    assert list(world.network.reports)[:1] == [message]
    world.add_orchestrator()
    world.check()
    assert world.output() == 2
    assert world.story("first") == ONCE
    assert len(world.executions) == 2


def test_a_request_that_was_committed_and_never_published_is_sent_from_the_outbox(stage):
    world = stage({"a": echo})
    world.orchestrators[0].fails_at = "before publish"
    with pytest.raises(Unavailable):
        world.submit([step("s", "a")])
    ((stored,),) = world.database.rows("SELECT message FROM outbox")
    world.add_orchestrator()
    with world.trap("step.request") as requests:
        world.until(lambda: stored in [each.body for each in requests], seconds=world.lease_seconds)
    world.deliver(*requests)
    world.check()
    world.until(lambda: not world.database.rows("SELECT 1 FROM outbox"))


@pytest.mark.parametrize("kind", ["request", "accept", "grant", "started", "done", "settled"])
def test_any_one_envelope_may_be_lost(stage, kind):
    world = stage({"a": slow})
    world.submit([step("s", "a")])
    world.catch(f"step.{kind}")
    world.check()
    assert world.story("s") == ONCE


def test_a_duplicate_request_reaches_two_workers_and_runs_once(stage):
    world = stage({"a": (slow, {"concurrency": 1})}, workers=2)
    world.submit([step("s", "a")])
    request = world.catch("step.request")
    with world.trap("step.accept") as accepts:
        world.deliver(request, request)
    assert len({accept.envelope["reply_to"] for accept in accepts}) == 2
    world.deliver(*accepts)
    world.check()
    world.deliver(request)
    world.check()
    assert len(world.executions) == 1


def test_a_duplicate_report_changes_nothing_and_is_answered_again(stage):
    world = stage({"a": slow})
    world.submit([step("s", "a")])
    done = world.catch("step.done")
    with world.trap("step.settled") as answers:
        world.deliver(done, done)
        world.deliver(done)
    assert len(answers) == 3
    assert world.story("s") == ONCE
    assert world.step().usage == {"tokens": 10}


def test_every_message_twice_to_eight_workers_makes_fifty_executions(stage):
    world = stage({"a": slow}, workers=8)
    world.delays = lambda message: (0.002, 0.03)
    world.submit([step("s", "a", 0.1, for_each=list(range(50)))])
    world.check()
    assert len(world.executions) == 50


def test_a_result_that_overtakes_its_start_carries_it(stage):
    world = stage({"a": slow})
    world.submit([step("s", "a")])
    started = world.catch("step.started")
    world.finish()
    world.deliver(started)
    assert world.story("s") == ONCE
    (receipt,) = [each for each in world.receipts if each["kind"] == "started"]
    assert receipt["facts"]["started_at"] == started.envelope["body"]["started_at"]


def test_a_grant_that_its_revoke_overtook_starts_nothing(stage):
    world = stage({"a": echo})
    world.submit([step("s", "a")])
    grant = world.catch("step.grant")
    world.cancel()
    world.wait(0.1)
    world.deliver(grant)
    assert world.executions == []


def test_a_request_on_a_ticket_that_was_already_settled_goes_round_again_at_no_cost(stage):
    world = stage({"a": echo})
    world.submit([step("first", "a"), step("second", "a")])
    world.network.arrive(done := world.catch("step.done", step="first"))
    ahead = world.catch("step.request", step="second")
    assert "owner_epoch" in ahead.envelope
    world.deliver(done)  # its repeat is answered with `step.settled`
    world.wait(0.1)
    world.deliver(ahead)
    world.check()
    assert "rejected" in world.story("second")
    assert world.step("second").attempts == len(world.ran("second")) == 1


def crowd(stage):
    """Twelve quick steps, up to the first bundle that fills more than one ticket of a report."""
    world = stage({"a": (echo, {"concurrency": 8})}, limits={"MAILBOX_WINDOW": 2, "MAILBOX_SLOTS": 2})
    world.submit([step("s", "a", "{{ item }}", for_each=list(range(12)))])
    done = world.catch("step.done")
    assert done.envelope["body"]["spare_tickets"] >= 1
    return world, done


def test_spare_tickets_are_filled_past_the_mailbox_and_leave_it_slots(stage):
    world, done = crowd(stage)
    assert world.workers[0].protocol.roster.free("a") >= 1
    world.deliver(done)
    world.check()
    assert world.output() == list(range(12))
    causes = [each.granted_on for each in world.steps().values()]
    assert causes.count(done.envelope["message_id"]) == 1 + done.envelope["body"]["spare_tickets"]


def test_a_report_and_its_repeat_in_one_commit_keep_their_tickets(stage):
    world, done = crowd(stage)
    world.deliver(done, done)
    world.check()
    assert [each for each in world.receipts if each["kind"] == "rejected"] == []


def test_a_repeated_request_does_not_start_again_on_another_ticket_of_its_report(stage):
    world, done = crowd(stage)
    with world.trap("step.request") as caught:
        world.deliver(done)
    first = next(each for each in caught if each.envelope.get("causation_id") == done.envelope["message_id"])
    world.deliver(first)
    world.until(lambda: first.envelope["dispatch"] not in world.workers[0].protocol.attempts)
    assert done.envelope["message_id"] in world.workers[0].protocol._tickets
    world.deliver(first, *caught)
    world.check()
    assert len(world.executions) == 12


def test_the_same_id_with_another_payload_is_a_dead_letter(stage):
    world = stage({"a": echo})
    world.submit([step("s", "a", "true")])
    done = world.catch("step.done")
    world.deliver(done, done.altered(body=done.envelope["body"] | {"output": {"data": "false"}}))
    assert world.output() == "true"
    (letter,) = world.dead_letters()
    assert "another payload" in letter.reason


@pytest.mark.parametrize(("speaker", "reason"), [(Speaker(PROJECT, "b"), "forged sender"), (None, "no broker login")])
def test_a_forged_sender_is_refused_and_the_real_one_is_still_heard(stage, speaker, reason):
    world = stage({"a": echo, "b": echo})
    world.submit([step("s", "a", "true")])
    done = world.catch("step.done")
    forged = done.altered(body=done.envelope["body"] | {"output": {"data": "false"}})._replace(speaker=speaker)
    world.deliver(forged, done)
    assert world.output() == "true"
    (letter,) = world.dead_letters()
    assert reason in letter.reason


@pytest.mark.parametrize("address", [REPORTS, mailbox(PROJECT, "a")])
def test_unreadable_messages_are_dead_letters_and_the_good_one_runs(stage, address):
    world = stage({"a": echo})
    world.deliver(*(Message(address, body) for body in (b"", b"\xff", b"{", b'{"schema_version":"2.0"}')))
    world.submit([step("s", "a")])
    assert world.finish() == "COMPLETED"
    reasons = " ".join(letter.reason for letter in world.dead_letters())
    assert all(words in reasons for words in ("is empty", "not UTF-8", "not JSON", "unknown schema_version"))


@pytest.mark.parametrize(("repeatable", "window"), [(True, NARROW_WINDOW), (False, MAILBOX_WINDOW)])
def test_a_backlog_waits_in_the_ledger_and_not_in_the_mailbox(stage, repeatable, window):
    world = stage({"a": echo}, workers=0)
    world.submit([step("s", "a", "{{ item }}", for_each=list(range(300)), repeatable=repeatable)])
    world.wait(30)
    assert len(world.mailbox("a")) == window
    assert finish(world.ledger.history.loads()) == {"a": {"mailed": window, "queued": 300 - window}}
    world.add_worker()
    world.check()
    assert world.output() == list(range(300))
    assert len(world.executions) == 300


def test_submits_succeed_while_the_broker_is_away(stage):
    world = stage({"a": echo})
    world.network.broker_up = False
    world.submit([alone("x", "a"), alone("y", "a")])
    world.wait(60)
    assert world.executions == []
    world.network.broker_up = True
    world.check()
    assert len(world.executions) == 2


def test_a_deleted_mailbox_is_filled_again(stage):
    world = stage({"a": (slow, {"concurrency": 1})})
    world.submit([step("s", "a", for_each=[1, 2, 3])])
    running(world, "s[0]")
    assert len(world.mailbox("a")) == 2
    world.mailbox("a").clear()
    world.check()
    assert world.output() == ["attempt 1"] * 3


@pytest.mark.parametrize("given", ["{{ steps.big.output }}", "{{ steps.big.output | length }}"])
def test_a_missing_artifact_fails_the_step_that_needs_it_by_name(stage, given):
    async def big(data, ctx):
        return "x" * (MAX_INLINE_BYTES + 1)

    world = stage({"big": big, "a": echo})
    world.submit([step("big", "big"), step("s", "a", given, on_failure="continue"), step("last", "a")])
    done = world.catch("step.done")
    (name,) = world.artifacts.blobs
    world.artifacts.blobs.clear()
    world.deliver(done)
    assert world.finish() == "COMPLETED"
    assert name in world.step("s").error


def test_a_late_duplicate_is_harmless_after_the_inbox_was_pruned(stage):
    world = stage({"a": slow})
    world.submit([step("s", "a")])
    old = [overhear(world, kind) for kind in ("step.accept", "step.done")]
    assert finish(world.ledger.upkeep.prune_messages(world.clock.time())) >= 2
    before = world.run()
    world.deliver(*old)
    world.check()
    assert world.run() == before


def test_mail_of_a_pruned_run_does_not_reach_a_new_run_with_its_id(stage):
    world = stage({"a": slow})
    posted = []
    world.observe(SimpleNamespace(on_posted=lambda network, message: posted.append(message)))
    world.submit([step("s", "a", 0.3)])
    world.check()
    old = list(posted)
    kinds = [message.envelope["kind"].removeprefix("step.") for message in old]
    assert kinds == ["request", "accept", "grant", "started", "done", "settled"]
    assert finish(world.ledger.upkeep.prune_run("r"))
    finish(world.ledger.upkeep.prune_messages(world.clock.time()))
    world.submit([step("s", "a", 0.1)])
    request = world.catch("step.request")
    world.deliver(*old)
    assert world.step("s").state == "REQUESTED"
    world.deliver(request)
    world.deliver(*old)
    assert world.step("s").output is None
    world.check()
    assert len(world.executions) == 2


def test_a_forged_copy_just_ahead_of_a_late_report_does_not_hide_its_cost(stage):
    world = stage({"a": slow})
    world.submit([step("s", "a")])
    done = world.catch("step.done")
    world.cancel()
    world.deliver(done._replace(speaker=Speaker(PROJECT, "b")), done)
    assert world.step().usage == {"tokens": 10}


def test_a_request_granted_ahead_and_lost_in_a_long_outage_of_the_broker_costs_no_attempt(stage):
    world = stage({"a": echo})
    world.submit([step("first", "a"), step("second", "a")])
    assert "owner_epoch" in world.catch("step.request", step="second").envelope
    world.network.broker_up = False
    world.wait(60)
    world.network.broker_up = True
    world.check()
    assert world.step("second").attempts == 1
