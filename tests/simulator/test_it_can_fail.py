"""With one safeguard of the product switched off, the simulator goes red."""

from dataclasses import replace

import pytest
from waybill.contracts.envelope import FromOwner
from waybill.core import approvals, budgets, dispatch, effects, engine, failure, holds, reports, reuse
from waybill.core.events import Received
from waybill.core.slice import Slice
from waybill.core.watch import Watch
from waybill.ledger.transaction import Transaction

from tests.simulator.seeds import simulate_many


def without_the_epoch_check(patch):
    """Whatever a former owner says is taken as the present owner's."""

    def unfenced(turn, event):
        step = turn.state.find(event.report.task_id)
        if step and step.lane == "owned" and isinstance(event.report, FromOwner) and event.report.sender == step.agent:
            fence = {"dispatch": step.dispatch, "owner_epoch": step.epoch, "reply_to": step.owner}
            event = replace(event, report=event.report.model_copy(update=fence))
        reports.on_report(turn, event)

    patch.setitem(engine.RULES, Received, unfenced)


def without_the_inbox(patch):
    stage = Transaction.stage

    def all_but_the_inbox(self, turn_name, counter, changes, others):
        stage(self, turn_name, counter, changes, {at: rows for at, rows in others.items() if at.name != "inbox"})

    patch.setattr(Transaction, "stage", all_but_the_inbox)


def without_the_resend(patch):
    patch.setattr(Watch, "_is_due_again", lambda self, claim: False)


def without_doubt_about_effects(patch):
    begin = effects.begin

    def trusting(turn, step, call, *rest):
        return begin(turn, step, call.model_copy(update={"idempotent": True}), *rest)

    patch.setattr(effects, "begin", trusting)


def without_care_for_unsafe_steps(patch):
    retry = failure.retry
    patch.setattr(failure, "retry", lambda *given, **named: retry(*given, **named | {"cut_short": False}))


def without_counting_reservations(patch):
    in_use = Slice.in_use
    patch.setattr(Slice, "in_use", lambda self, name: 0 if name.startswith("tokens:") else in_use(self, name))


def without_counting_keys(patch):
    in_use = Slice.in_use
    patch.setattr(Slice, "in_use", lambda self, name: 0 if name.startswith("key:") else in_use(self, name))


def without_the_last_look_at_a_budget(patch):
    patch.setattr(budgets, "overspent", lambda holder: None)


def without_paces(patch):
    patch.setattr(holds, "too_early", lambda turn, team, step: None)


def without_giving_way(patch):
    patch.setattr(dispatch, "is_outranked", lambda turn, step: False)


def without_reuse(patch):
    patch.setattr(reuse, "finish_from_journal", lambda turn, step: False)


def without_fingerprints(patch):
    patch.setattr(reuse, "fingerprint", lambda step: step.node)


def without_binding_approvals(patch):
    patch.setattr(approvals, "digest", lambda shown: "anything")


@pytest.mark.parametrize(
    ("switch_off", "invariant"),
    [
        (without_the_epoch_check, "no result from a closed attempt"),
        (without_the_inbox, "a message is recorded once"),
        (without_the_resend, "progress"),
        (without_doubt_about_effects, "no effect happens twice"),
        (without_care_for_unsafe_steps, "an unsafe step is repeated only by a person"),
        (without_counting_reservations, "nothing is admitted past a budget"),
        (without_the_last_look_at_a_budget, "nothing completes while overspent"),
        (without_counting_keys, "no more attempts than a limit"),
        (without_paces, "grants are spaced by the rate"),
        (without_paces, "nothing is granted during a pause"),
        (without_giving_way, "higher priority goes first"),
        (without_reuse, "nothing unchanged runs again"),
        (without_fingerprints, "results follow the plan"),
        (without_binding_approvals, "no risky start without approval"),
    ],
)
def test_the_simulator_goes_red(monkeypatch, switch_off, invariant):
    switch_off(monkeypatch)
    failures = (each for seed in range(2_000) for each in simulate_many([seed])[0])
    found = next((each for each in failures if each.invariant == invariant), None)
    assert found, f"no seed broke {invariant!r}"
    print(found)
    assert f"python -m tests.simulator --seed {found.seed}" in str(found)
    monkeypatch.undo()
    assert simulate_many([found.seed])[0] == []
