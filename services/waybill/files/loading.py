"""Plans and teams, from files and from JSON data. Every fault is a Refused, with its file and line if it has one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from waybill.contracts.errors import Invalid, Refused
from waybill.contracts.team import Team
from waybill.core.graph import Graph
from waybill.core.problems import Problems
from waybill.core.validation import check_team
from waybill.files.documents import Model, graph_of, team_of, validated
from waybill.files.reading import read_tree
from waybill.files.report import report
from waybill.files.tree import line_of

Result = TypeVar("Result")


@dataclass(frozen=True)
class PlanFile:
    path: Path
    graph: Graph
    team: Team | None
    _tree: Any = field(repr=False)

    def check_team(self, team: Team) -> None:
        with _reported(self.path, self._tree):
            check_team(self.graph, team)
        self.check_approvals(team)

    @property
    def approvals(self) -> list[str]:
        """The capabilities that the file's own `policy` lists."""
        policy = self.team.policy if self.team else None
        return policy.approve if policy and "approve" in policy.model_fields_set else []

    def check_approvals(self, team: Team) -> None:
        """Under another team the file's own policy has no effect, and its author would wait to be asked."""
        own = self.team.agents if self.team else {}
        for name in sorted(team.agents.keys() & {node.spec.agent for node in self.graph.nodes.values()}):
            held = set(team.agents[name].capabilities)
            risky = held.union(own[name].capabilities if name in own else ()).intersection(self.approvals)
            if risky and held.isdisjoint(team.policy.approve):
                raise Refused(
                    f"{self.path} has a person approve {min(risky)!r}, but the team that would run it lets {name!r} "
                    "work unasked; add that to the team's `policy`, or take it out of this file"
                )

    def default_files(self) -> dict[str, Path]:
        files = {name: spec.default for name, spec in self.graph.plan.inputs.items() if spec.type == "file"}
        return {name: typed_path(self.path.parent, text) for name, text in files.items() if isinstance(text, str)}


def load_plan(path: Path) -> PlanFile:
    tree = read_tree(path)
    plan_part, team_part = _split(tree)
    if team_part and not plan_part:
        raise Refused(f"{path}: it has no 'steps', so it is a team file and not a plan")
    with _reported(path, tree):
        problems = Problems()
        team = team_of(team_part, problems) if team_part else None
        return PlanFile(path, _made(graph_of, plan_part, problems), team, tree)


def load_team(path: Path) -> Team:
    tree = read_tree(path)
    plan_part, team_part = _split(tree)
    is_plan = isinstance(plan_part, dict) and "steps" in plan_part
    if is_plan and not team_part:
        raise Refused(f"{path}: it has no 'agents', so it is a plan and not a team file")
    with _reported(path, tree):
        return _made(team_of, team_part if is_plan else tree, Problems())


def parse_plan(data: Any) -> Graph:
    with _reported():
        problems = Problems()
        plan_part, team_part = _split(data)
        for key in team_part:
            problems.add((key,), f"a plan that is sent may not hold {key!r}; only the team file says what agents run")
        return _made(graph_of, plan_part, problems)


def parse_team(data: Any) -> Team:
    with _reported():
        return _made(team_of, data, Problems())


def parse_part(data: Any, model: type[Model]) -> Model:
    """One piece of a plan, such as a step."""
    with _reported():
        return _made(lambda tree, problems: validated(tree, model, problems)[0], data, Problems())


def typed_path(folder: Path, text: str) -> Path:
    return folder / (Path(text).expanduser() if text.startswith("~/") else text)


def _split(tree: Any) -> tuple[Any, dict[str, Any]]:
    if not isinstance(tree, dict):
        return tree, {}
    plan_part = dict(tree)
    return plan_part, {key: plan_part.pop(key) for key in Team.model_fields if key in tree}


def _made(make: Callable[[Any, Problems], Result | None], tree: Any, problems: Problems) -> Result:
    result = make(tree, problems)
    problems.raise_any()
    assert result is not None
    return result


@contextmanager
def _reported(path: Path | None = None, tree: Any = None) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        raise (report(error.problems, str(path), partial(line_of, tree)) if path else report(error.problems)) from None
