"""Who decides about a failure, and which choices a commander that is no person has."""

from waybill.contracts.limits import MAX_AGENT_DECISIONS, MAX_REPLANS
from waybill.contracts.receipt import State
from waybill.contracts.team import COMMANDER, LEADERS, USER, Team
from waybill.core import policy
from waybill.core.graph import Node
from waybill.core.slice import Slice
from waybill.core.state import Step


def decider_of(state: Slice, step: Step) -> str:
    node = state.node(step)
    decider = node.spec.decider or COMMANDER
    # To skip such a step would let the later ones run without the person's word.
    is_a_persons = decider == COMMANDER and (step.agent == USER or _asks_a_person(node))
    return USER if is_a_persons or decider == step.agent or step.decisions >= MAX_AGENT_DECISIONS else decider


def _asks_a_person(node: Node) -> bool:
    agents = (node.spec.agent, *(check.agent for check in node.spec.accept))
    return USER in agents or any(map(_asks_a_person, node.children.values()))


def may_replan(state: Slice, step: Step) -> bool:
    """Only what an organizer planned, and only a few times for each thing that the user says."""
    plan = state.graph(step).plan
    if plan.ask is None or not policy.is_planned(step):
        return False
    kinds = [spec.part.kind for spec in reversed(plan.steps) if spec.part]
    return kinds[: kinds.index("reply") if "reply" in kinds else None].count("plan") <= MAX_REPLANS


def earlier_ending(state: Slice, root: Step) -> tuple[State, str | None] | None:
    """How a run that was opened again only for a message had ended, and with which error. An answer mends nothing."""
    graph = state.graph(root)
    steps = state.several(root.run_id, graph.root.children) if graph.plan.ask else []
    if not any(step.state in (State.FAILED, State.CANCELLED) for step in steps):
        return None
    messages = (spec.part for spec in reversed(graph.plan.steps) if spec.part and spec.part.key)
    error = next((part.after_error for part in messages), None)
    return State.FAILED if error else State.CANCELLED, error


def overreach(team: Team | None, step: Step, choice: str, detail: str) -> str | None:
    """Why this choice of the team's commander needs a person, if it does."""
    if choice == "accept":
        return "only a person takes a result that failed its check"
    if choice == "reassign" and detail in LEADERS:
        return f"the {detail} does no work"
    return policy.outranks(team, detail, step.agent) if choice == "reassign" and team else None
