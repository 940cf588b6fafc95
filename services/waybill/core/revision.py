"""What a new plan version changes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from waybill.contracts.plan import PlanStep
from waybill.contracts.receipt import State
from waybill.contracts.team import USER
from waybill.contracts.values import Value, value_hash
from waybill.core.budgets import limits_of
from waybill.core.graph import Graph, Node
from waybill.core.lifecycle import PEOPLE
from waybill.core.state import Step

# These say how work is driven, not what it is. A step takes the new values as it goes on.
_NOT_WORK = {"title", "wait_for", "on_failure", "max_attempts", "retry_delay", "timeout", "tolerate", "max_rounds"}
_NOT_WORK |= {"decider", "wait_timeout", "priority", "steps"}

Fate = Literal["kept", "new", "changed", "redone", "downstream", "removed"]


@dataclass(frozen=True)
class Revision:
    fates: dict[str, Fate]  # of the plan's top-level steps
    concerns: list[str]  # changes of goal or permissions


def compare(
    old: Graph,
    new: Graph,
    root: Step,
    steps: Mapping[str, Step],
    inputs: Mapping[str, Value],
    redo: str | None,
    *,
    tries_again: bool = True,
) -> Revision:
    """A step that is not `kept` starts again, and really runs only where no earlier result has its fingerprint."""
    other_inputs = {
        name for name in inputs if name not in root.inputs or value_hash(inputs[name]) != value_hash(root.inputs[name])
    }
    again = {top_level(redo or ""), *(cut_short(root, steps) if tries_again else ())}
    fates: dict[str, Fate] = {}
    for name, node in new.root.children.items():
        before = old.root.children.get(name)
        if before is None:
            fates[name] = "new"
        elif _work(node) != _work(before) or set(node.needs) - set(before.needs) or _reads(node, other_inputs):
            fates[name] = "changed"
        elif name in again or name not in steps or steps[name].state == State.SUPERSEDED:
            fates[name] = "redone"
    spreading = list(fates)
    while spreading:
        for name in new.root.children[spreading.pop()].successors:
            if name not in fates:
                fates[name] = "downstream"
                spreading.append(name)
    ordered: dict[str, Fate] = {name: fates.get(name, "kept") for name in new.root.children}
    ordered |= {name: "removed" for name in old.root.children if name not in ordered}
    return Revision(ordered, list(dict.fromkeys(_concerns(old, new))))


def cut_short(root: Step, steps: Mapping[str, Step]) -> set[str]:
    """The top-level steps that a retry would start again."""
    ended = {name for name, step in steps.items() if step.state in (State.FAILED, State.CANCELLED)}
    return ended | {top_level(step_id) for step_id in (root.stopped_by, *root.to_redo) if step_id}


def top_level(step_id: str) -> str:
    return step_id.partition("[")[0].partition(":")[0]


def _work(node: Node) -> Any:
    inner = [(_work(child), child.needs) for child in node.children.values()]
    return node.spec.model_dump_json(exclude=_NOT_WORK), "input" in node.spec.model_fields_set, inner


def _reads(node: Node, inputs: set[str]) -> bool:
    templates = (
        node.input,
        node.when,
        node.for_each,
        node.files,
        node.keys,
        node.writes,
        node.into,
        *node.expects.values(),
        *node.stops.values(),
    )
    paths = (path for template in templates if template for path in template.reads if path[0] == "inputs")
    return bool(inputs) and (
        any(len(path) == 1 or path[1] in inputs for path in paths)
        or any(_reads(child, inputs) for child in node.children.values())
    )


def _concerns(old: Graph, new: Graph) -> Iterator[str]:
    for field in ("name", "goal"):
        if (then := getattr(old.plan, field)) != (now := getattr(new.plan, field)):
            yield f"the {field} changes from {then!r} to {now!r}"
    before, after = ([node.spec for node in graph.nodes.values()] for graph in (old, new))
    for agent in sorted(_agents(after) - _agents(before) - set(PEOPLE)):
        yield f"agent {agent!r} gets work for the first time"
    yield from _looser("the plan", limits_of(old.plan.budget), limits_of(new.plan.budget))
    for key, node in new.nodes.items():
        had = old.nodes[key].spec.requires if key in old.nodes else []
        for capability in node.spec.requires:
            if capability not in had:
                yield f"step {key} now requires the capability {capability!r}"
        was = old.nodes[key].spec if key in old.nodes else PlanStep.model_construct(id="")
        if node.spec.writes and (node.spec.repo, node.spec.writes) != (was.repo, was.writes):
            yield f"step {key} now writes {node.spec.writes} in {node.spec.repo!r}"
        if node.spec.into not in (None, was.into):
            yield f"step {key} now merges into {node.spec.into!r}"
    for key, node in old.nodes.items():
        successor = new.nodes.get(key)
        if node.spec.agent in PEOPLE and not (successor and _guards_as_much(node, successor)):
            yield f"step {key} asked a person, and is removed or no longer holds up all that it did"
        if successor and any(check not in successor.spec.accept for check in node.spec.accept):
            yield f"step {key} loses or changes a check"
        for option in ("budget", "item_budget") if successor else ():
            limits = (limits_of(getattr(each.spec, option)) for each in (node, successor) if each)
            yield from _looser(f"step {key}", *limits)


def _guards_as_much(old: Node, new: Node) -> bool:
    was, now = (
        (it.on_failure, it.spec.when, it.spec.fallback, it.spec.tolerate, not it.spec.form) for it in (old, new)
    )
    return new.spec.agent in (USER, old.spec.agent) and was == now and set(old.successors) <= set(new.successors)


def _agents(specs: list[PlanStep]) -> set[str]:
    named = (name for spec in specs for name in (spec.agent, spec.decider, *(check.agent for check in spec.accept)))
    return {name for name in named if name}


def _looser(whose: str, old: dict[str, float], new: dict[str, float]) -> Iterator[str]:
    for unit, limit in old.items():
        if unit != "concurrency" and new.get(unit, float("inf")) > limit:
            yield f"the {unit} budget of {whose} rises from {limit:g} to {new.get(unit, 'no limit')}"
