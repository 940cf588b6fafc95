"""What the plan and the team say about a step."""

from typing import Any, Literal
from zlib import crc32

from waybill.contracts.errors import nearest
from waybill.contracts.limits import MAX_RETRY_DELAY_SECONDS, PERSON_TIMEOUT_SECONDS, STEP_TIMEOUT_SECONDS
from waybill.contracts.team import COMMANDER, EDIT, USER, Team
from waybill.core.slice import Slice
from waybill.core.state import Step


def is_planned(step: Step) -> bool:
    """The plan names it. Other steps borrow their parent's limits, and nothing else."""
    return step.role in ("step", "item")


def is_person(team: Team | None, agent: str) -> bool:
    return agent == USER or (agent == COMMANDER and not (team and COMMANDER in team.agents))


def requires(state: Slice, step: Step) -> list[str]:
    stated = state.node(step).spec.requires if is_planned(step) else []
    return [*stated, EDIT] if step.writes and EDIT not in stated else stated


def output_schema(state: Slice, team: Team | None, step: Step) -> dict[str, Any] | None:
    """A model is told the shape that its output will be checked against."""
    agent = team.agents.get(step.agent or "") if team else None
    if not (agent and (agent.model or agent.cli) and is_planned(step)):
        return None
    return next(filter(None, (check.json_schema for check in state.node(step).spec.accept)), None)


def is_checker(state: Slice, step: Step, agent: str) -> bool:
    """Then it may have no hand in the step's work, or in work that the step delegated."""
    doer = next(holder for holder in state.lineage(step) if holder.role != "delegate")
    return (is_planned(doer) or doer.role == "rework") and any(it.agent == agent for it in state.node(doer).spec.accept)


def timeout_seconds(state: Slice, step: Step) -> float:
    spec = state.node(step).spec
    if step.agent == USER:
        return spec.wait_timeout or (spec.timeout if is_planned(step) else None) or PERSON_TIMEOUT_SECONDS
    return spec.timeout or STEP_TIMEOUT_SECONDS


def priority(state: Slice, step: Step) -> int:
    graph, key = state.graph(step), step.node
    while key:
        if (own := graph.nodes[key].spec.priority) is not None:
            return own
        key = key.rpartition(".")[0]
    return graph.plan.priority


def attempts_left(state: Slice, step: Step) -> int:
    """Not counting one that is open."""
    return state.node(step).spec.max_attempts - step.charged


def retry_delay_seconds(state: Slice, step: Step) -> float:
    """Doubles each time, and is spread a little so that steps that failed together do not return together."""
    first = state.node(step).spec.retry_delay
    spread = 1 + crc32(f"{step.task_id}{step.epoch}".encode()) / 2**32 / 4
    return min(first * 2.0 ** min(step.charged - 1, 30), max(first, MAX_RETRY_DELAY_SECONDS)) * spread


def runs_apart(state: Slice, step: Step) -> bool:
    """One lost worker is usually nobody's fault. After two, or before a last attempt, suspects are kept apart."""
    return step.losses >= 2 or (step.losses == 1 and attempts_left(state, step) <= 1)


def may_grant_ahead(state: Slice, step: Step) -> bool:
    """Such an attempt counts if its worker dies, though it may never have started; so it must not be the last."""
    return not step.unsafe and not step.losses and attempts_left(state, step) > 1


def unfit(team: Team, agent: str, needed: list[str]) -> str | None:
    """Why the agent may not take a step that needs these capabilities, if it may not."""
    spec = team.agents.get(agent)
    if spec is None:
        return f"the team has no agent {agent!r}{nearest(agent, team.agents)}"
    if lacking := [name for name in needed if name not in spec.capabilities]:
        return f"agent {agent!r} lacks the capability {', '.join(map(repr, lacking))}"
    return None


def outranks(team: Team, agent: str, delegator: str | None) -> str | None:
    """Why work may not be delegated to the agent, if so: nobody gains a capability by asking another."""
    if agent not in team.agents:
        return unfit(team, agent, [])
    own = team.agents[delegator].capabilities if delegator in team.agents else []
    if extra := [name for name in team.agents[agent].capabilities if name not in own]:
        return f"agent {agent!r} has the capability {', '.join(map(repr, extra))}, which {delegator!r} lacks"
    return None


def unlisted(team: Team, agent: str | None, receiver: str, field: Literal["delegate_to", "handoff_to"]) -> str | None:
    """A coding agent may reach its attempt from a shell, so its entry's lists hold here too."""
    spec = team.agents.get(agent or "")
    if spec and (spec.cli or getattr(spec, field)) and receiver not in getattr(spec, field):
        return f"{receiver!r} is not in the `{field}` of agent {agent!r}"
    return None


def is_halted(state: Slice, step: Step) -> bool:
    """An ancestor is stopping, though the order may not have reached this step. Compensations outlive an abort."""
    for holder in state.lineage(step):
        if holder.stopping is not None:
            return True
        if holder.role == "compensation":
            return False
    return False
