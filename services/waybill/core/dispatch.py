"""From an agent's backlog to its workers: by ticket where one is offered, otherwise through the mailbox."""

from typing import Any

from waybill.contracts.limits import MAILBOX_WINDOW
from waybill.contracts.receipt import State
from waybill.core import failure, mail, policy, stopping
from waybill.core.backlog import Backlog
from waybill.core.slice import Missing, Need
from waybill.core.state import Step
from waybill.core.turn import Turn


def dispatch(turn: Turn, agent: str) -> None:
    """Safe to stop at any point and run again: each step is sent whole or not at all."""
    state, team = turn.state, turn.team
    if team is None:
        return
    backlog, tickets = state.backlogs[agent], turn.tickets[agent]
    if not backlog.loaded:
        raise Missing(Need("backlog", agent))
    while (tickets or backlog.mailed < MAILBOX_WINDOW) and (step := _first(turn, agent, backlog)):
        if policy.is_halted(state, step):
            stopping.cancel(turn, step)
        elif why := policy.unfit(team, agent, policy.requires(state, step)):
            fail_unaccepted(turn, step, why)
        elif tickets and policy.may_grant_ahead(state, step):
            _request(turn, step, team.agents[agent].revision, **ownership(turn, step, *tickets.popleft()))
        elif backlog.mailed < MAILBOX_WINDOW:
            _request(turn, step, team.agents[agent].revision, lane="mailed")
        else:
            return


def _first(turn: Turn, agent: str, backlog: Backlog) -> Step | None:
    steps = turn.state.steps
    while True:
        if backlog.needs_page:
            raise Missing(Need("backlog", agent))
        if backlog.first is None:
            return None
        rank, task = backlog.first
        if task not in steps:
            raise Missing(*(Need("step", task) for task in backlog.upcoming(MAILBOX_WINDOW) if task not in steps))
        step = steps[task]
        if step is not None and (step.lane, step.rank, step.agent) == ("queued", rank, agent):
            return step
        backlog.pop()


def _request(turn: Turn, step: Step, revision: str, **changes: Any) -> None:
    changes |= {"revision": revision, "timeout_seconds": policy.timeout_seconds(turn.state, step)}
    turn.record(step, "requested", State.REQUESTED, dispatch=turn.state.next_number(), **changes)
    mail.send_request(turn, step)


def ownership(turn: Turn, step: Step, worker: str, granted_on: str) -> dict[str, Any]:
    """The fields that open an attempt."""
    return {
        "lane": "owned",
        "owner": worker,
        "epoch": turn.state.next_number(),
        "granted_on": granted_on,
        "attempts": step.attempts + 1,
        "charged": step.charged + 1,
    }


def fail_unaccepted(turn: Turn, step: Step, why: str) -> None:
    """Nobody took the step, so whoever tried to hand it off still answers for it."""
    if step.handed_by:
        why = f"the hand-off to {step.agent} was not accepted: {why}"
        turn.record(step, "handed_back", lane=None, agent=step.handed_by, handed_by=None)
    failure.fail(turn, step, why)
