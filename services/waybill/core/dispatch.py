"""From the lines to the workers: by ticket where one is offered, otherwise through the mailbox.

A queued step stands in one line: its agent's, or that of the hold which it last found taken.
"""

from collections import Counter
from typing import Any

from waybill.contracts.limits import MAILBOX_WINDOW, PAGE_STEPS
from waybill.contracts.receipt import State
from waybill.contracts.team import Team
from waybill.core import approvals, budgets, exhaustion, failure, holds, mail, policy, questions, stopping
from waybill.core.admission import Admission, Obstacle
from waybill.core.backlog import priority_of
from waybill.core.lifecycle import PEOPLE
from waybill.core.slice import Missing, Need
from waybill.core.state import Step
from waybill.core.turn import Turn

# Two holds that are taken by turns would otherwise pass a whole backlog to and fro.
MAX_MOVES_TO_ONE_LINE = 32
MOVE_AGAIN_SECONDS = 1.0


def dispatch_all(turn: Turn) -> None:
    """Safe to stop at any point and run again: each step is sent whole or not at all."""
    while turn.team and turn.to_dispatch:
        # Those who wait for a hold come before newcomers, which are still in their agent's line.
        for line in sorted(turn.to_dispatch, key=lambda line: ":" not in line):
            _dispatch(turn, turn.team, line)
            del turn.to_dispatch[line]
    turn.to_dispatch.clear()


def _dispatch(turn: Turn, team: Team, line: str) -> None:
    is_hold = ":" in line
    moves: Counter[str] = Counter()
    for _ in range(2 * PAGE_STEPS):
        step = first_in(turn, line) if is_hold or _has_room(turn, line) else None
        if step is None:
            exhaustion.on_line_moving(turn, line)
            return
        obstacle = _send(turn, team, step)
        if obstacle is None:
            continue
        if obstacle.line == line:
            _hold_up(turn, step, obstacle)
            return
        moves[obstacle.line] += 1
        if is_hold and moves[obstacle.line] > MAX_MOVES_TO_ONE_LINE:
            _set_timer(turn, step, turn.now + MOVE_AGAIN_SECONDS)
            return
        own_line = obstacle.line == step.agent
        turn.record(step, "held", line=None if own_line else obstacle.line, reason=obstacle.reason or None)
    if step := first_in(turn, line):
        _set_timer(turn, step, turn.now)


def _hold_up(turn: Turn, step: Step, obstacle: Obstacle) -> None:
    if obstacle.exhausted:
        exhaustion.ask(turn, obstacle.exhausted, obstacle.line.partition(":")[0])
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
    return bool(turn.tickets[agent]) or turn.state.backlog(agent).mailed.total() < MAILBOX_WINDOW


def first_in(turn: Turn, line: str) -> Step | None:
    steps, backlog = turn.state.steps, turn.state.backlog(line)
    while True:
        if backlog.needs_page:
            raise Missing(Need("backlog", line))
        if backlog.first is None:
            return None
        rank, task = backlog.first
        if task not in steps:
            raise Missing(*(Need("step", task) for task in backlog.upcoming(MAILBOX_WINDOW) if task not in steps))
        step = steps[task]
        if step is not None and (step.lane, step.rank, step.waits_in) == ("queued", rank, line):
            return step
        backlog.pop()


def is_outranked(turn: Turn, step: Step) -> bool:
    """A request of higher priority is in its agent's mailbox."""
    own = priority_of(step.rank)
    return any(count > 0 and other > own for other, count in turn.state.backlog(step.agent or "").mailed.items())


def _send(turn: Turn, team: Team, step: Step) -> Obstacle | None:
    """Take the step out of its line, or say what it must wait for."""
    state, agent = turn.state, step.agent or ""
    if policy.is_halted(state, step):
        stopping.cancel(turn, step)
    elif agent in PEOPLE:
        questions.ask(turn, team, step)
    elif why := policy.unfit(team, agent, policy.requires(state, step)):
        fail_unaccepted(turn, step, why)
    elif not approvals.ask_if_risky(turn, team, step):
        admission = Admission()
        if obstacle := budgets.take(turn, step, admission) or holds.take(turn, team, step, admission):
            return obstacle
        tickets = turn.tickets[agent]
        if tickets and policy.may_grant_ahead(state, step) and not is_outranked(turn, step):
            _request(turn, team, step, admission, ownership(turn, team, step, admission.holds, *tickets.popleft()))
        elif state.backlog(agent).mailed.total() < MAILBOX_WINDOW:
            _request(turn, team, step, admission, {"lane": "mailed"})
        else:
            return Obstacle(agent, "")
    return None


def _request(turn: Turn, team: Team, step: Step, admission: Admission, place: dict[str, Any]) -> None:
    for holder in admission.clocks_to_start:
        turn.record(holder, "clock_started", clock_started=budgets.run_clock(turn, holder))
    changes: dict[str, Any] = {"holds": admission.holds, "allowance": admission.allowance} if admission.holds else {}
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


def ownership(turn: Turn, team: Team, step: Step, held: dict[str, float], worker: str, cause: str) -> dict[str, Any]:
    """The fields that open an attempt, whose grant names the accept or ticket `cause`."""
    kept = holds.pass_gates(turn, team, step, held)
    return {
        "lane": "owned",
        "owner": worker,
        "epoch": turn.state.next_number(),
        "granted_on": cause,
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
