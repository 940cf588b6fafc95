"""From the lines to the workers: by ticket where one is offered, otherwise through the mailbox.

A queued step stands in one line: its agent's, or that of the hold which it last found taken.
"""

from collections import deque
from typing import Any

from waybill.contracts.envelope import Report
from waybill.contracts.limits import MAILBOX_WINDOW, NARROW_WINDOW, PAGE_STEPS
from waybill.contracts.receipt import State
from waybill.contracts.team import MERGE, Team
from waybill.core import (
    approvals,
    briefing,
    budgets,
    exhaustion,
    failure,
    gaps,
    holds,
    lines,
    mail,
    policy,
    questions,
    stopping,
    write_scopes,
)
from waybill.core.admission import Admission, Obstacle
from waybill.core.backlog import priority_of
from waybill.core.state import Step
from waybill.core.turn import Turn


def dispatch_all(turn: Turn) -> None:
    """Safe to stop at any point and run again: each step is sent whole or not at all."""
    while turn.team and turn.to_dispatch:
        turn.lines_left = turn.lines_left or deque(lines.in_order(turn))
        while turn.lines_left:
            _dispatch(turn, turn.team, turn.lines_left[0])
            del turn.to_dispatch[turn.lines_left.popleft()]
    turn.to_dispatch.clear()


def return_tickets(turn: Turn) -> None:
    """A report whose tickets have all been filled is settled by those requests."""
    for report in turn.tickets.take_unfilled():
        mail.reply_settled(turn, report)


def _dispatch(turn: Turn, team: Team, line: str) -> None:
    is_hold = ":" in line
    while turn.looked_at[line] < 2 * PAGE_STEPS:
        step = lines.first_in(turn, line) if is_hold or _has_room(turn, line) else None
        if step is None:
            exhaustion.on_line_moving(turn, line)
            return
        obstacle = _send(turn, team, step)
        turn.looked_at[line] += 1
        if obstacle is None:
            continue
        if obstacle.line == line:
            _hold_up(turn, step, obstacle)
            return
        if not lines.move(turn, step, obstacle):
            exhaustion.on_line_moving(turn, line)
            return
    if step := lines.first_in(turn, line):
        _set_timer(turn, step, turn.now)


def _hold_up(turn: Turn, step: Step, obstacle: Obstacle) -> None:
    if obstacle.exhausted:
        exhaustion.ask(turn, obstacle.exhausted, obstacle.line.partition(":")[0], obstacle.need)
    else:
        exhaustion.on_line_moving(turn, obstacle.line)
    if obstacle.reason and step.reason != obstacle.reason:
        turn.record(step, "held", reason=obstacle.reason)
    if obstacle.until is not None:
        _set_timer(turn, step, obstacle.until)


def _set_timer(turn: Turn, step: Step, at: float) -> None:
    if step.wake_at is None or at < step.wake_at:
        turn.record(step, "held", wake_at=at)


def _has_room(turn: Turn, agent: str) -> bool:
    return turn.tickets.any_for(agent) or turn.state.backlog(agent).mailed.total() < MAILBOX_WINDOW


def is_outranked(turn: Turn, step: Step) -> bool:
    """A request of higher priority is in its agent's mailbox."""
    own = priority_of(step.rank)
    return any(count > 0 and other > own for other, count in turn.state.backlog(step.agent or "").mailed.items())


def _send(turn: Turn, team: Team, step: Step) -> Obstacle | None:
    """Take the step out of its line, or say what it must wait for."""
    state, agent = turn.state, step.agent or ""
    if policy.is_halted(state, step):
        stopping.cancel(turn, step)
    elif policy.is_person(team, agent):
        questions.ask(turn, team, step)
    elif why := policy.unfit(team, agent, policy.requires(state, step)):
        fail_unaccepted(turn, step, why)
    elif agent == MERGE and not (step.into or step.role in ("pin", "publish")):
        fail_unaccepted(turn, step, f"{MERGE!r} takes only a plan's merge steps")
    elif not (gaps.ask_if_it_may_have_run(turn, step) or approvals.ask_if_risky(turn, team, step)):
        if briefing.reads_others(step):
            briefing.brief_of(state, team, step)  # so that its rows are at hand before anything is recorded
        admission = Admission()
        if obstacle := (
            write_scopes.take(turn, step, admission)
            or budgets.take(turn, step, admission)
            or holds.take(turn, team, step, admission)
        ):
            return obstacle
        may_go_ahead = policy.may_grant_ahead(state, step) and not team.agents[agent].interactive
        if may_go_ahead and turn.tickets.any_for(agent) and not is_outranked(turn, step):
            _request(
                turn, team, step, admission, ownership(turn, team, step, admission.holds, turn.tickets.take(agent))
            )
        elif (mailed := state.backlog(agent).mailed.total()) < MAILBOX_WINDOW and not (
            may_go_ahead and mailed >= NARROW_WINDOW
        ):
            _request(turn, team, step, admission, {"lane": "mailed"})
        else:
            return Obstacle(agent, "")
    return None


def _request(turn: Turn, team: Team, step: Step, admission: Admission, place: dict[str, Any]) -> None:
    for holder in admission.clocks_to_start:
        turn.record(holder, "clock_started", clock_started=budgets.run_clock(turn, holder))
    changes: dict[str, Any] = {}
    if admission.holds or step.holds:
        changes = {"holds": admission.holds, "allowance": admission.allowance}
    if step.reason or step.wake_at is not None:
        changes |= {"reason": None, "wake_at": None}
    if place["lane"] == "mailed" and admission.seconds_left < float("inf"):
        changes["wake_at"] = turn.now + admission.seconds_left
    turn.record(
        step,
        "requested",
        State.REQUESTED,
        facts={"usage": {"steps": 1}} if admission.counts_as_step else None,
        dispatch=turn.state.next_number(),
        revision=team.agents[step.agent or ""].revision,
        timeout_seconds=min(policy.timeout_seconds(turn.state, step), admission.seconds_left),
        **changes | place,
    )
    mail.send_request(turn, step)


def ownership(turn: Turn, team: Team, step: Step, held: dict[str, float], cause: Report) -> dict[str, Any]:
    """The fields that open an attempt, whose grant answers the `cause`: an accept, or a report with a ticket."""
    kept = holds.pass_gates(turn, team, step, held)
    return {
        "lane": "owned",
        "owner": cause.reply_to,
        "epoch": turn.state.next_number(),
        "granted_on": cause.message_id,
        "attempts": step.attempts + 1,
        "charged": step.charged + 1,
        **({"holds": kept} if held else {}),
    }


def fail_unaccepted(turn: Turn, step: Step, why: str) -> None:
    """Nobody took the step, so whoever tried to hand it off still answers for it."""
    if step.handed_by:
        why = f"the hand-off to {step.agent} was not accepted: {why}"
        turn.record(step, "handed_back", lane=None, agent=step.handed_by, handed_by=None)
    failure.fail(turn, step, why)
