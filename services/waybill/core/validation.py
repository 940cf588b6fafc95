"""Whether a plan suits the team and the inputs that a run is given."""

from collections.abc import Iterator, Mapping

from pydantic import JsonValue
from pydantic_core import from_json

from waybill.contracts.errors import Invalid, Problem, StepError
from waybill.contracts.plan import FormField, InputSpec, Plan, PlanStep
from waybill.contracts.team import COMMANDER, EDIT, MERGE, USER, Team
from waybill.core.encoding import encode, shorten
from waybill.core.graph import Graph, Node
from waybill.core.model_rules import model_faults
from waybill.core.problems import Problems
from waybill.core.step_rules import input_misfit

_SPELLING = {
    "number": "a number such as 3, -0.5 or 1e6, with no separators or leading zeros",
    "boolean": "true or false",
    "json": 'JSON, such as ["a", 1] or "text" with its quotes',
}


def check_team(graph: Graph, team: Team) -> None:
    capabilities: dict[str, list[str]] = {USER: [], COMMANDER: []}
    capabilities |= {name: agent.capabilities for name, agent in team.agents.items()}
    problems = Problems()
    models = {name for name, agent in team.agents.items() if agent.model}
    for node in graph.nodes.values():
        spec = node.spec
        checkers = [((*node.path, "accept", index, "agent"), check.agent) for index, check in enumerate(spec.accept)]
        for at, agent in [((*node.path, "agent"), spec.agent), ((*node.path, "decider"), spec.decider), *checkers]:
            if agent in models:
                models.remove(agent)
                for fault in model_faults(team, agent):
                    problems.add(at, fault)
            if agent is None or agent in capabilities:
                continue
            no_repos = f"{MERGE!r} needs 'repos' in the team file"
            problems.add(at, no_repos if agent == MERGE else problems.unknown("agent", agent, capabilities))
        if spec.repo and spec.repo not in team.repos:
            hint = "" if team.repos else "; declare it in the team file's 'repos'"
            problems.add((*node.path, "repo"), problems.unknown("repository", spec.repo, team.repos) + hint)
        if spec.writes and EDIT not in [*spec.requires, *capabilities.get(spec.agent or "", [EDIT])]:
            problems.add((*node.path, "writes"), f"agent {spec.agent!r} lacks the capability {EDIT!r}")
        for source in _sources(graph, node):
            if source.writes and not source.accept:
                why = f"only VERIFIED commits are merged, and step {source.id!r} has no check; give it 'accept'"
                problems.add((*node.path, "from"), why)
        if COMMANDER in team.agents and spec.agent == COMMANDER and spec.form:
            problems.add((*node.path, "form"), "the team's commander is no person; only 'agent: user' fills in a form")
        for at, agent in checkers if COMMANDER not in team.agents else ():
            if {agent, spec.agent} == {USER, COMMANDER}:
                problems.add(at, "the team has no commander, so the user would both do this step and check it")
        for index, capability in enumerate(spec.requires):
            if spec.agent in capabilities and capability not in (held := capabilities[spec.agent]):
                problems.add(
                    (*node.path, "requires", index),
                    f"agent {spec.agent!r} lacks the capability {capability!r}; it has {', '.join(held) or 'none'}",
                )
    problems.raise_any()


def _sources(graph: Graph, node: Node) -> Iterator[PlanStep]:
    groups = node.key.split(".")[:-1]
    for name in node.spec.merged_steps:
        keys = (".".join([*groups[:depth], name]) for depth in range(len(groups), -1, -1))
        yield next(graph.nodes[key].spec for key in keys if key in graph.nodes)


def bind_inputs(plan: Plan, given: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """Every input of the plan, in the order of their names."""
    problems = Problems()
    for name in given:
        if name not in plan.inputs:
            hint = "" if plan.inputs else "; the plan takes none"
            problems.add(("inputs",), problems.unknown("input", name, plan.inputs) + hint)
    bound = {}
    for name, spec in sorted(plan.inputs.items()):
        bound[name] = given.get(name, spec.default)
        if name not in given and "default" not in spec.model_fields_set:
            about = f" ({shorten(spec.description, 200)})" if spec.description else ""
            problems.add(("inputs", name), f"this input{about} has no default; give it, as with --input {name}=…")
        elif misfit := input_misfit(spec, bound[name]):
            problems.add(("inputs", name), misfit)
    problems.raise_any()
    return bound


def parse_input(name: str, spec: InputSpec | FormField, text: str) -> JsonValue:
    """The value of `--input NAME=TEXT`. A file is not parsed but uploaded."""
    value: JsonValue = text
    if spec.type in _SPELLING:
        text = text.removeprefix("\ufeff")  # from `$(cat FILE)`
        try:
            value = from_json(text.lower() if spec.type == "boolean" else text, allow_inf_nan=False)
            encode(value)
            cause = "" if input_misfit(spec, value) else None
        except (ValueError, TypeError, StepError) as error:
            cause = f" ({error})" if spec.type == "json" else ""
            cause += "; if those curly quotes are its own, make them straight" * ("\u201c" in text)
        if cause is not None:
            message = f"it takes {_SPELLING[spec.type]}, not {shorten(text, 60)!r}{cause}"
            raise Invalid([Problem(("inputs", name), message)])
    elif misfit := input_misfit(spec, value):
        raise Invalid([Problem(("inputs", name), misfit)])
    return value
