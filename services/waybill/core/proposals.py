"""An organizer's plan. It is validated like any other, and may only arrange what the team already has."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import ValidationError

from waybill.contracts.errors import Invalid, Problem, nearest
from waybill.contracts.limits import MAX_INLINE_BYTES, MAX_PROPOSED_STEPS, MAX_PROPOSED_TRIES
from waybill.contracts.plan import Plan
from waybill.contracts.receipt import State
from waybill.contracts.team import LEADERS, MERGE, USER, Team
from waybill.core.budgets import limits_of
from waybill.core.graph import Graph, Node, compile_plan
from waybill.core.lookup import Keys, describe, path_text
from waybill.core.problems import Problems
from waybill.core.slice import Slice
from waybill.core.state import Step
from waybill.core.validation import check_team

Data = dict[str, Any]

# What is left out would reach past the plan: into other runs' keys and turns, the run's end, or who decides.
STEP_KEYS = ["id", "title", "agent", "role", "input", "files", "wait_for", "when", "for_each", "steps", "requires"]
STEP_KEYS += ["accept", "max_rounds", "max_attempts", "timeout", "on_failure", "max_parallel", "budget", "form"]
STEP_KEYS += ["repo", "writes", "from", "resumes"]  # no `into`: a merge goes to the run's own branch
RESERVED = {"reply": "commander", "plan": "organizer", "merge": "result", "follow_up": "say"}  # each before -NUMBER


def findings(state: Slice, team: Team, step: Step) -> list[str]:
    """Why the step's output is no plan for this run and team."""
    try:
        propose(state, step, team)
    except Invalid as error:
        return [f"{path_text(it.path)}: {it.message}" if it.path else it.message for it in error.problems]
    return []


def propose(state: Slice, step: Step, team: Team | None) -> tuple[list[Data], set[str]]:
    """The steps in the organizer's output, and the ids of the run's steps that they put an end to. Raises Invalid."""
    graph, root = state.graph(step), state.step(step.run_id, "")
    steps = {each.id: each for each in state.several(step.run_id, graph.root.children)}
    new = _steps_in(dict(step.output or {}))
    old = {data["id"]: data for data in graph.data["steps"] if "part" not in data}
    changed = {data["id"] for data in new if old.get(data["id"], data) != data}
    ended = with_successors(graph, changed | unfinished_work(steps)) | {data["id"] for data in new}
    # Apart from the run's own steps, so that no template can name the hint.
    finished = [data for name, data in old.items() if name not in ended]
    whole = compile_plan(Plan.model_validate({"inputs": graph.data.get("inputs", {}), "steps": [*new, *finished]}))
    problems = Problems()
    for node in whole.nodes.values():
        if node.key and int(node.path[1]) < len(new):
            problems.extend(_step_problems(node, root.budget))
    try:
        if team:
            check_team(whole, team)
    except Invalid as error:
        problems.extend(error.problems)
    problems.raise_any()
    return new, ended


def unfinished_work(steps: Mapping[str, Step]) -> set[str]:
    return {name for name, step in steps.items() if step.part in (None, "merge") and not is_finished(step)}


def is_finished(step: Step) -> bool:
    return step.closed and step.state in (State.DONE, State.VERIFIED, State.SKIPPED)


def with_successors(graph: Graph, names: Iterable[str]) -> set[str]:
    found, ahead = set[str](), list(names)
    while ahead:
        if (name := ahead.pop()) not in found:
            found.add(name)
            ahead += graph.root.children[name].successors
    return found


def _steps_in(output: Data) -> list[Data]:
    """As the run's plan will hold them, where the step before each is another."""
    said, problems = output.get("data"), Problems()
    if "data" not in output:
        problems.add((), f"the plan is longer than {MAX_INLINE_BYTES} bytes; name results in place of quoting them")
    elif not isinstance(said, dict) or not isinstance(said.get("steps"), list):
        problems.add((), f"a plan is a map with a list of 'steps', not {describe(said)}")
    else:
        for key in sorted(said.keys() - {"steps"}):
            problems.add((key,), "an organizer's plan has only 'steps'; all else is the team's or the user's to say")
        listed = list(_listed(said["steps"], ("steps",)))
        if len(listed) > MAX_PROPOSED_STEPS:
            problems.add(("steps",), f"it has {len(listed)} steps; the limit is {MAX_PROPOSED_STEPS}. Use for_each")
        for at, data in listed:
            for key in sorted(data.keys() - set(STEP_KEYS)):
                problems.add((*at, key), f"an organizer's step takes no {key!r}{nearest(key, STEP_KEYS)}")
    problems.raise_any()
    try:
        steps: list[Data] = Plan.model_validate(said).as_data()["steps"]
    except ValidationError as error:
        raise Invalid([Problem(it["loc"], it["msg"]) for it in error.errors()]) from None
    for place, data in enumerate(steps):
        if data.get("wait_for") is None:
            data["wait_for"] = [steps[place - 1]["id"]] if place else []
    return steps


def _listed(steps: Any, at: Keys) -> Iterator[tuple[Keys, Data]]:
    for place, data in enumerate(steps if isinstance(steps, list) else ()):
        if isinstance(data, dict):
            yield (*at, place), data
            yield from _listed(data.get("steps"), (*at, place, "steps"))


def _step_problems(node: Node, run_budget: Mapping[str, float]) -> Iterator[Problem]:
    spec, at = node.spec, node.path
    stem, _, number = spec.id.rpartition("-")
    if stem in RESERVED.values() and number.isdigit():
        yield Problem((*at, "id"), f"ids like {stem}-NUMBER are the run's own; choose another")
    if spec.agent in LEADERS:
        yield Problem((*at, "agent"), f"the {spec.agent} does no work; name a specialist")
    if spec.agent not in (None, USER, MERGE) and not spec.accept:
        yield Problem(at, f"step {spec.id!r} needs a check in 'accept'")
    for place, check in enumerate(spec.accept):
        where = (*at, "accept", place)
        if check.agent in LEADERS or check.plan:
            yield Problem(where, "a check is 'expect', 'schema', 'files', or 'agent' with a specialist or user")
        elif place in node.expects and not any(path[0] in ("output", "files") for path in node.expects[place].reads):
            yield Problem(where, "it reads neither 'output' nor 'files', so it checks nothing")
    for option in ("max_attempts", "max_rounds"):
        if getattr(spec, option) > MAX_PROPOSED_TRIES:
            yield Problem((*at, option), f"it must be at most {MAX_PROPOSED_TRIES}")
    for unit, limit in limits_of(spec.budget).items():
        if limit > run_budget.get(unit, limit):
            yield Problem((*at, "budget", unit), f"it is above the run's, which is {run_budget[unit]:g}")
