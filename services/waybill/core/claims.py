"""Between a request and its grant: accepts, rejects, and requests that nobody claims."""

from typing import Any

from waybill.contracts.envelope import Accept, Reject
from waybill.contracts.limits import MAX_REJECTIONS
from waybill.contracts.receipt import State
from waybill.contracts.team import Team
from waybill.contracts.values import value_hash
from waybill.core import budgets, dispatch, failure, holds, lines, mail, policy, stopping
from waybill.core.backlog import priority_of
from waybill.core.state import Step
from waybill.core.turn import Turn


def on_accept(turn: Turn, step: Step, accept: Accept) -> None:
    """The first accept wins. A repeat of it gets the same grant, and any other a revoke."""
    assert step.input is not None
    # The hash tells this request from one that an earlier ledger left in the mailbox.
    is_wanted = step.lane == "mailed" and accept.input_hash == value_hash(step.input)
    if is_wanted and turn.team and still_stands(turn, step) and not _must_give_way(turn, turn.team, step):
        owned = dispatch.ownership(turn, turn.team, step, step.holds, accept)
        if step.wake_at is not None:
            owned |= {"wake_at": None, "timeout_seconds": min(step.timeout_seconds, budgets.lapsed(turn, step)[1])}
        acknowledge(turn, step, f"{accept.sender}@{accept.reply_to}", **owned)
    if step.lane == "owned" and (step.owner, step.granted_on) == (accept.reply_to, accept.message_id):
        mail.reply_grant(turn, accept, step)
    else:
        mail.reply_revoke(turn, accept, step)


def _must_give_way(turn: Turn, team: Team, step: Step) -> bool:
    """Whatever changed while the request was in the mailbox sends it back to its line."""
    first = lines.first_in(turn, step.waits_in)
    if obstacle := holds.too_early(turn, team, step):
        why = obstacle.reason
    elif budgets.lapsed(turn, step)[0]:
        why = "a budget has less left than it had reserved"
    elif dispatch.is_outranked(turn, step) or (first and priority_of(first.rank) > priority_of(step.rank)):
        why = "a step of higher priority waits for its agent"
    else:
        return False
    failure.requeue(turn, step, "withdrawn", facts={"why": why})
    return True


def acknowledge(turn: Turn, step: Step, actor: str, **changes: Any) -> None:
    moved: dict[str, Any] = {"handed_by": None} if step.handed_by else {}
    turn.record(step, "accepted", State.ACKNOWLEDGED, by=actor, **moved, **changes)


def still_stands(turn: Turn, step: Step) -> bool:
    """Whether a mailed request may yet be granted. If not, it is withdrawn."""
    assert step.agent is not None
    if policy.is_halted(turn.state, step):
        stopping.cancel(turn, step)
    elif turn.team and (step.agent not in turn.team.agents or turn.team.agents[step.agent].revision != step.revision):
        failure.requeue(turn, step, "withdrawn", facts={"why": "the agent's definition changed"})
    return step.lane == "mailed"


def on_reject(turn: Turn, step: Step, reject: Reject) -> None:
    """The sender still owns the step, and routes it again."""
    if step.state != State.REQUESTED or (step.lane == "owned" and step.owner != reject.reply_to):
        return
    actor, reason, detail = f"{reject.sender}@{reject.reply_to}", reject.body.reason, reject.body.detail
    unstarted: dict[str, Any] = (
        {"attempts": step.attempts - 1, "charged": step.charged - 1} if step.lane == "owned" else {}
    )
    turn.record(step, "rejected", by=actor, facts={"reason": reason, "detail": detail}, lane=None, **unstarted)
    if reason == "busy":
        failure.requeue(turn, step, "rerouted")
    elif reason == "crowded":
        why = "waits for a worker to itself, after one was lost"
        failure.requeue(turn, step, "rerouted", _backoff_seconds(step.bounces), bounces=step.bounces + 1, reason=why)
    elif step.rejections + 1 < MAX_REJECTIONS:
        why, count = f"rejected by {actor}: {detail}", step.rejections + 1
        failure.requeue(turn, step, "rerouted", _backoff_seconds(step.rejections), rejections=count, reason=why)
    else:
        dispatch.fail_unaccepted(turn, step, f"rejected {MAX_REJECTIONS} times, last by {actor}: {detail}")


def _backoff_seconds(times: int) -> float:
    return 0.2 * 2.0 ** min(times, 6)
