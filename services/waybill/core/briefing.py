"""What each tier is told. Nothing reaches an agent but this, its input and its files."""

from itertools import pairwise

from waybill.contracts.limits import MAX_COLLECTED_STEPS, MAX_MESSAGE_CHARS
from waybill.contracts.talk import Brief, Colleague, Collected
from waybill.contracts.team import COMMANDER, LEADERS, MERGE, Team
from waybill.contracts.values import Files, Value
from waybill.core import policy
from waybill.core.encoding import shorten
from waybill.core.scope import NULL, is_group, member_id, summary_of
from waybill.core.slice import Slice
from waybill.core.state import Step


def brief_of(state: Slice, team: Team | None, step: Step) -> Brief | None:
    """Raises Missing only where `reads_others`."""
    graph = state.graph(step)
    role = graph.nodes[step.node].spec.role if step.role_hash else None
    spec = team.agents.get(step.agent or "") if team else None
    helpers = [*spec.delegate_to, *spec.handoff_to] if spec else []
    if not (graph.plan.goal or role or helpers or step.part or step.agent == COMMANDER):
        return None
    is_deciding = step.role == "decision" and step.agent == COMMANDER
    if team and (is_deciding or step.part in ("reply", "plan")):
        helpers = [name for name in team.agents if name not in (*LEADERS, MERGE)]
    return Brief(
        goal=graph.plan.goal and shorten(graph.plan.goal, MAX_MESSAGE_CHARS),
        role=role,
        part="decision" if is_deciding else step.part,
        continues=continued(state, step) is not None,
        may_organize=step.part == "reply" and graph.plan.ask is not None,
        team=[_colleague(team, name) for name in dict.fromkeys(helpers) if team and name in team.agents],
        repos=list(team.repos) if team and step.part == "plan" else [],
        steps=[_collected(other) for other in _others(state, step)] if reads_others(step) else [],
    )


def reads_others(step: Step) -> bool:
    return step.part == "plan" or (step.agent == COMMANDER and step.role in ("step", "item", "decision"))


def continued(state: Slice, step: Step) -> str | None:
    """The id of the step whose history this one goes on from. A commander decides knowing what the user has said."""
    if step.part:
        part = state.node(step).spec.part
        return part.continues if part else None
    if step.role == "decision" and step.agent == COMMANDER:
        specs = reversed(state.graph(step).plan.steps)
        return next((spec.id for spec in specs if spec.part and spec.part.kind == "reply"), None)
    return None


def _colleague(team: Team, name: str) -> Colleague:
    spec = team.agents[name]
    return Colleague(
        name=name, kind=spec.kind, **spec.model_dump(include={"description", "capabilities", "output_schema"})
    )


def _others(state: Slice, step: Step) -> list[Step]:
    if policy.is_planned(step) and not step.part:
        ids = _before(state, step)
    else:  # the commander's replies are in its history, and are not for the organizer
        hidden = ("reply", "plan") if step.part == "plan" else ("reply",)
        ids = [spec.id for spec in state.graph(step).plan.steps if not (spec.part and spec.part.kind in hidden)]
    return state.several(step.run_id, ids[-MAX_COLLECTED_STEPS:])


def _before(state: Slice, step: Step) -> list[str]:
    """All that the step waited for, at first or second hand, in the plan's order."""
    ids: list[str] = []
    for member, group in pairwise(state.lineage(step)):
        if is_group(state, group):
            siblings, found, ahead = state.node(group).children, set[str](), [*state.node(member).needs]
            while ahead:
                if (name := ahead.pop()) not in found:
                    found.add(name)
                    ahead += siblings[name].needs
            ids[:0] = [member_id(group, name) for name in siblings if name in found]
    return ids


def _collected(step: Step) -> Collected:
    summary = None if step.part == "plan" else step.summary or summary_of(step.output) or None
    return Collected(id=step.id, agent=step.agent, state=step.state, summary=summary, error=step.error)


def attachments(state: Slice, step: Step) -> Files:
    """The files given to `ask`, which each step of its run gets."""
    plan = state.graph(step).plan
    if plan.ask is None:
        return {}
    given = state.step(step.run_id, "").inputs
    files = (dict(given[name]).get("data") for name, spec in plan.inputs.items() if spec.type == "file")
    return {it["name"]: {"sha256": it["sha256"], "size": it["size"]} for it in files if isinstance(it, dict)}


def last_word(state: Slice, root: Step) -> tuple[Value, Files]:
    """The result of a run that `ask` began: what was last said to the user, and each specialist's files."""
    steps = state.several(root.run_id, state.node(root).children)
    files = {f"{step.id}/{name}": file for step in steps for name, file in step.files.items()}
    output = next((it.output for it in reversed(steps) if it.part not in (None, "plan") and it.output), NULL)
    return output, files
