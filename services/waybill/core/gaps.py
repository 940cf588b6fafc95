"""What must not be done twice, in a run whose ledger has a gap: the time between a backup and its restore."""

from waybill.core import failure
from waybill.core.state import CallRecord, Step
from waybill.core.turn import Turn

NO_EPOCH = 0  # of an intent that is only presumed


def ask_if_it_may_have_run(turn: Turn, step: Step) -> bool:
    """Whether the step now waits."""
    gap = turn.state.runs[step.run_id].gap
    if not step.unsafe or step.asked_about_gap == gap:
        return False
    error = "it may have run after the backup from which the ledger was restored"
    turn.record(step, "doubted", asked_about_gap=gap)
    text = f"Step {step.id} is not safe to repeat, and {error}. Answer `skip` if it did, or `retry` if it did not."
    failure.escalate(turn, step, error, text, to_person=True)
    return True


def may_hide(turn: Turn, step: Step, record: CallRecord | None) -> bool:
    """Whether an effect that is not known to be done may have been made in the gap."""
    return (record.stamp if record else 0) < turn.state.runs[step.run_id].gap
