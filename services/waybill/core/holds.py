"""Limits that hold across runs: keys, and an agent's own concurrency, rate and pause."""

from collections.abc import Iterator

from waybill.contracts.fields import seconds_between
from waybill.contracts.team import Limit, Team
from waybill.core.admission import Admission, Obstacle
from waybill.core.state import Step
from waybill.core.turn import Turn

# A rate is charged at the grant. So that its requests do not all reach workers at once, one at a time is mailed.
GATE = "gate:"


def agent_hold(agent: str | None) -> str:
    return f"agent:{agent}"


def _limits(team: Team, step: Step) -> Iterator[tuple[str, Limit | None]]:
    spec = team.agents[step.agent or ""]
    yield agent_hold(step.agent), spec.limit
    for key in sorted({*spec.keys, *step.keys}):
        yield f"key:{key}", team.limits.get(key) or Limit(concurrency=1)


def _title(name: str) -> str:
    kind, _, which = name.partition(":")
    return f"{kind} {which!r}"


def _at_gate(step: Step, name: str, rate: str) -> Obstacle:
    reason = f"waits for {_title(name)}, until its rate of {rate}, or a pause, lets it start"
    return Obstacle(f"{GATE}{step.agent}:{name}", reason)


def too_early(turn: Turn, team: Team, step: Step) -> Obstacle | None:
    for name, limit in _limits(team, step):
        if (ready_at := turn.state.ready_at(name)) > turn.now:
            if limit and limit.rate:
                return _at_gate(step, name, limit.rate)._replace(until=ready_at)
            return Obstacle(name, f"waits for {_title(name)}, until a provider's pause lets it start", until=ready_at)
    return None


def take(turn: Turn, team: Team, step: Step, admission: Admission) -> Obstacle | None:
    free: dict[str, float] = {}
    for name, limit in _limits(team, step):
        if limit and limit.concurrency:
            if turn.state.in_use(name) - step.holds.get(name, 0) >= limit.concurrency:
                reason = f"waits for {_title(name)}, which allows {limit.concurrency} at once, to be free"
                return Obstacle(name, reason, before=free)
            admission.holds[name] = free[name] = 1
        if limit and limit.rate:
            if turn.state.in_use((gate := _at_gate(step, name, limit.rate)).line):
                return gate
            admission.holds[gate.line] = 1
    return too_early(turn, team, step)


def pass_gates(turn: Turn, team: Team, step: Step, holds: dict[str, float]) -> dict[str, float]:
    """Charge the step's rates, and return the holds that its attempt keeps."""
    for name, limit in _limits(team, step):
        if limit and limit.rate:
            turn.set_pace(name, turn.now + seconds_between(limit.rate))
    return {name: amount for name, amount in holds.items() if not name.startswith(GATE)}
