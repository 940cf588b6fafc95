"""Compiles a plan: its templates, what each step waits for, and every fault that shows before a run."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

from waybill.contracts.errors import Invalid, Problem
from waybill.contracts.limits import MAX_PLAN_STEPS
from waybill.contracts.plan import OnFailure, Plan, PlanStep
from waybill.contracts.values import digest
from waybill.core.lookup import Keys
from waybill.core.problems import Problems
from waybill.core.step_rules import input_misfit, step_problems
from waybill.core.template_tags import LITERAL_HINT
from waybill.core.templates import STEP_FIELDS, Template, TemplateError

_EVERYWHERE = ("steps", "inputs", "run")
_RUN_FIELDS = ("id", "scheduled")
_PER_ITEM = ("item", "index")
_IN_EXPECT = ("input", "output", "files")


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    key: str
    id: str
    spec: PlanStep
    path: Keys  # in the plan document
    on_failure: OnFailure
    children: dict[str, "Node"] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    successors: tuple[str, ...] = ()
    input: Template | None = None
    when: Template | None = None
    for_each: Template | None = None
    files: Template | None = None
    expects: dict[int, Template] = field(default_factory=dict)
    stops: dict[int, Template] = field(default_factory=dict)
    keys: Template | None = None
    writes: Template | None = None
    into: Template | None = None
    repos: frozenset[str] = frozenset()  # its own, and those of its steps
    named: frozenset[str] = frozenset()  # the needs whose results its templates read


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    plan: Plan
    data: dict[str, Any]
    hash: str
    root: Node
    nodes: dict[str, Node]
    output: Template | None


def compile_plan(plan: Plan) -> Graph:
    if (count := sum(1 for _ in _all_steps(plan.steps))) > MAX_PLAN_STEPS:
        raise Invalid([Problem(("steps",), f"it has {count} steps; the limit is {MAX_PLAN_STEPS}. Use for_each")])
    compiler = _Compiler(plan)
    for name, spec in plan.inputs.items():
        is_path = spec.type == "file" and isinstance(spec.default, str)  # whoever submits the plan uploads it
        if "default" in spec.model_fields_set and not is_path and (misfit := input_misfit(spec, spec.default)):
            compiler.problems.add(("inputs", name, "default"), misfit)
    top = _Level({spec.id for spec in plan.steps})
    children = compiler.level(plan.steps, top, ("steps",), "", plan.on_failure)
    output = None
    if "output" in plan.model_fields_set:
        output = compiler.template(plan.output, ("output",), _Scope(top, None, _EVERYWHERE))
    compiler.problems.raise_any()

    data = plan.as_data()
    if "inputs" in data:
        data["inputs"] = dict(sorted(data["inputs"].items()))
    root = Node("", "", PlanStep.model_construct(id=""), (), "ask_commander", children, repos=_repos(children))
    return Graph(plan, data, digest(data), root, {node.key: node for node in _all_nodes(root)}, output)


def _repos(nodes: dict[str, Node]) -> frozenset[str]:
    return frozenset(repo for node in nodes.values() for repo in node.repos)


def _all_steps(specs: list[PlanStep]) -> Iterator[PlanStep]:
    for spec in specs:
        yield spec
        yield from _all_steps(spec.steps or [])


def _all_nodes(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children.values():
        yield from _all_nodes(child)


@dataclass
class _Level:
    """Sibling steps. `needs` holds, for each one, what it waits for and where the plan says so (None: by default)."""

    ids: set[str]
    group: "_Scope | None" = None
    needs: dict[str, dict[str, Keys | None]] = field(default_factory=dict)
    named: dict[str, set[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Scope:
    level: _Level
    step: str | None
    names: tuple[str, ...]

    def plus(self, names: tuple[str, ...]) -> "_Scope":
        return _Scope(self.level, self.step, self.names + names)


class _Compiler:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.problems = Problems()

    def level(
        self, specs: list[PlanStep], level: _Level, at: Keys, prefix: str, inherited: OnFailure
    ) -> dict[str, Node]:
        drafts: dict[str, dict[str, Any]] = {}
        for index, spec in enumerate(specs):
            if spec.id in drafts:
                self.problems.add((*at, index, "id"), f"an earlier step has the id {spec.id!r} too")
                continue
            level.needs[spec.id] = {next(reversed(drafts)): None} if drafts and spec.wait_for is None else {}
            scope = _Scope(level, spec.id, _EVERYWHERE + (_PER_ITEM if level.group else ()))
            drafts[spec.id] = self._step(spec, scope, (*at, index), prefix + spec.id, spec.on_failure or inherited)
        self._resumptions(specs, level, at)
        self._refuse_cycle(level)
        successors: dict[str, list[str]] = {name: [] for name in drafts}
        for name, needs in level.needs.items():
            for need in needs:
                successors[need].append(name)
        return {
            name: Node(
                id=name,
                needs=tuple(level.needs[name]),
                successors=tuple(successors[name]),
                named=frozenset(level.named.get(name, ())),
                **draft,
            )
            for name, draft in drafts.items()
        }

    def _resumptions(self, specs: list[PlanStep], level: _Level, at: Keys) -> None:
        followed: dict[str, str] = {}
        for index, spec in enumerate(specs):
            if spec.resumes is None:
                continue
            where = (*at, index, "resumes")
            earlier = next((it for it in specs if it.id == spec.resumes and it is not spec), None)
            if earlier is None:
                self.problems.add(where, self.problems.unknown("step", spec.resumes, level.ids - {spec.id}))
            elif earlier.agent != spec.agent or earlier.for_each is not None or spec.for_each is not None:
                self.problems.add(where, f"{earlier.id!r} and {spec.id!r} need the same agent, and no 'for_each'")
            elif (other := followed.setdefault(earlier.id, spec.id)) != spec.id:
                self.problems.add(where, f"{other!r} resumes {earlier.id!r} too; a session is one line, so resume that")
            else:
                level.needs[spec.id][earlier.id] = where

    def _step(self, spec: PlanStep, scope: _Scope, at: Keys, key: str, on_failure: OnFailure) -> dict[str, Any]:
        """A Node's fields, less those that depend on its siblings."""
        self.problems.extend(step_problems(spec, at))
        for index, name in enumerate(spec.wait_for or ()):
            self._wait(name, (*at, "wait_for", index), scope)
        draft: dict[str, Any] = {"key": key, "spec": spec, "path": at, "on_failure": on_failure, "expects": {}}
        for option, source in (("when", spec.when), ("for_each", spec.for_each)):
            if source is not None:
                draft[option] = self._expression(source, (*at, option), scope, [()] if isinstance(source, str) else [])
        inner = scope.plus(_PER_ITEM) if spec.for_each is not None else scope
        if "input" in spec.model_fields_set:
            draft["input"] = self.template(spec.input, (*at, "input"), inner)
        if spec.input_from is not None:
            draft["input"] = self._expression(spec.input_from, (*at, "input_from"), inner, [()])
        if spec.files:
            places = spec.files if isinstance(spec.files, dict) else range(len(spec.files))
            draft["files"] = self._expression(spec.files, (*at, "files"), inner, [(place,) for place in places])
        for index, check in enumerate(spec.accept):
            if check.expect is not None:
                where = (*at, "accept", index, "expect")
                draft["expects"][index] = self._expression(check.expect, where, inner.plus(_IN_EXPECT), [()])
        draft["stops"] = {
            index: self._expression(stop.when, (*at, "stop", index, "when"), inner.plus(_IN_EXPECT), [()])
            for index, stop in enumerate(spec.stop)
        }
        if spec.keys:
            draft["keys"] = self.template(list(spec.keys), (*at, "keys"), inner)
        if spec.writes:
            draft["writes"] = self.template(spec.writes, (*at, "writes"), inner)
        if spec.into:
            draft["into"] = self.template(spec.into, (*at, "into"), inner)
        for name in spec.merged_steps:
            self._wait(name, (*at, "from"), scope, named=True)
        if spec.repo:
            draft["repos"] = frozenset([spec.repo])
        if spec.steps:
            group = _Level({step.id for step in spec.steps}, scope)
            draft["children"] = self.level(spec.steps, group, (*at, "steps"), f"{key}.", on_failure)
            draft["repos"] = _repos(draft["children"])
        return draft

    def _expression(self, source: Any, at: Keys, scope: _Scope, places: list[Keys]) -> Template | None:
        """A template that must be one `{{ }}` at each of the places: any other text would count as true."""
        template = self.template(source, at, scope)
        for place in places:
            if template and place not in template.expressions:
                example = {"files": "steps.ID.files", "for_each": "steps.ID.output"}.get(str(at[-1]), "… > 0")
                self.problems.add(
                    (*at, *place), f'it must be one expression and nothing else, like "{{{{ {example} }}}}"'
                )
        return template

    def template(self, source: Any, at: Keys, scope: _Scope) -> Template | None:
        try:
            template = Template(source)
        except TemplateError as error:
            self.problems.add((*at, *error.where), str(error))
            return None
        for where, path in dict.fromkeys((where, path[:3]) for where, path in template.uses):
            if cause := self._name_fault(tuple(map(str, path)), scope):
                self.problems.add((*at, *where), cause)
            elif path[0] == "steps":
                self._wait(str(path[1]), (*at, *where), scope, named=True)
        return template

    def _name_fault(self, path: tuple[str, ...], scope: _Scope) -> str | None:
        name, unknown = path[0], self.problems.unknown
        if name not in scope.names:
            if name in _PER_ITEM:
                return f"{name!r} exists only for the items of a for_each: in its input, files, checks and steps"
            if name in _IN_EXPECT:
                meant = "inputs.NAME" if name == "input" else f"steps.ID.{name}"
                return f"{name!r} exists only in an 'expect' check and a 'stop' condition; did you mean {meant}?"
            if name in scope.level.ids or name in self.plan.inputs:
                return f"unknown name {name!r}; did you mean {'steps' if name in scope.level.ids else 'inputs'}.{name}?"
            return f'{unknown("name", name, scope.names)} (a key with a hyphen is written ["a-b"]; {LITERAL_HINT})'
        if name == "steps" and len(path) > 2 and path[2] not in STEP_FIELDS:
            return f"steps.{path[1]}: {unknown('field', path[2], STEP_FIELDS)}"
        if name == "run" and len(path) > 1 and path[1] not in _RUN_FIELDS:
            return f"run: {unknown('field', path[1], _RUN_FIELDS)}"
        if name == "inputs" and len(path) > 1 and path[1] not in self.plan.inputs:
            if path[1].partition("-")[0] in self.plan.inputs:
                return f"unknown input {path[1]!r}; to subtract, put spaces around the minus"
            return unknown("input", path[1], self.plan.inputs) + (
                "" if self.plan.inputs else "; declare it in 'inputs'"
            )
        return None

    def _wait(self, name: str, at: Keys, start: _Scope, *, named: bool = False) -> None:
        """A step outside the group is awaited by the enclosing step that is its sibling."""
        scope: _Scope | None = start
        levels = []
        while scope and name not in scope.level.ids:
            levels.append(scope.level.ids)
            scope = scope.level.group
        if scope is None:
            groups = (step.id for step in _all_steps(self.plan.steps) if any(s.id == name for s in step.steps or ()))
            if group := next(groups, None):
                self.problems.add(at, f"step {name!r} runs for each item of {group!r}; from outside, name {group!r}")
            else:
                self.problems.add(at, self.problems.unknown("step", name, set().union(*levels) - {start.step}))
        elif name != scope.step:
            if scope.step is not None:
                scope.level.needs[scope.step][name] = at
                if named:
                    scope.level.named.setdefault(scope.step, set()).add(name)
        elif scope is start:
            hint = "; its own result is 'output' here" if "output" in start.names else ""
            self.problems.add(at, f"step {name!r} cannot wait for itself{hint}")
        else:
            self.problems.add(at, f"step {start.step!r} is part of {name!r}, so it cannot wait for it")

    def _refuse_cycle(self, level: _Level) -> None:
        try:
            TopologicalSorter(level.needs).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            reasons = [(name, level.needs[name][need]) for name, need in pairwise(cycle)]
            shown = cycle if len(cycle) <= 12 else [*cycle[:6], "…", *cycle[-5:]]
            message = f"steps wait for each other in a cycle: {' → '.join(shown)}"
            if implied := next((name for name, at in reasons if at is None), None):
                message += f". With no 'wait_for', {implied!r} waits for the step before it"
            self.problems.add(next(at for _, at in reasons if at is not None), message)
