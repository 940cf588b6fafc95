"""Reads a job file. Each fault is named with its line."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from waybill.batches.code import code_of
from waybill.batches.job import FIXED_OPTIONS, JobDocument, Stage
from waybill.batches.taxonomy import Taxonomy
from waybill.contracts.errors import Invalid, Problem, Refused
from waybill.contracts.plan import Budget, Plan
from waybill.contracts.team import BUILT_IN_AGENTS, Team
from waybill.contracts.values import digest
from waybill.core.graph import Graph, compile_plan
from waybill.core.lookup import Keys
from waybill.core.problems import Problems
from waybill.core.validation import check_team
from waybill.files.documents import team_of, validated
from waybill.files.reading import read_tree
from waybill.files.report import report
from waybill.files.tree import line_of


@dataclass
class Job:
    path: Path
    name: str
    taxonomy: Taxonomy
    budget: Budget | None
    stages: list[Stage]
    team: Team | None
    tree: Any = field(repr=False)
    sources: dict[str, str] = field(default_factory=dict)  # by stage: the hash of those files

    def briefing(self, stage: Stage) -> dict[str, Any]:
        """A batch's input, less its items."""
        told = {"prompt": stage.prompt, "model": stage.model, "options": stage.options}
        return told | {"sources": self.sources.get(stage.id), "taxonomy": self.taxonomy.for_agents()}

    def hash_sources(self, team: Team, team_folder: Path) -> None:
        for stage in self.stages:
            paths = {self.path.parent / name for name in stage.source_files or ()}
            if stage.source_files != [] and (spec := team.agents.get(stage.agent or "")):
                paths |= code_of(spec, team_folder)
            if hashes := sorted(map(_hash_of, {path.resolve() for path in paths})):
                self.sources[stage.id] = digest(hashes)[:16]

    def graphs(self, team: Team | None = None) -> list[Graph]:
        """The plan of each stage, checked against the team if there is one."""
        graphs, problems = [], list[Problem]()
        for number, stage in enumerate(self.stages):
            try:
                graphs.append(compile_plan(Plan.model_validate(stage.plan(self.name))))
                if team:
                    check_team(graphs[-1], team)
            except Invalid as error:
                problems += [Problem(self.place(number, _in_stage(it.path)), it.message) for it in error.problems]
        if problems:
            raise _reported(self.path, self.tree, problems)
        return graphs

    def place(self, number: int, keys: Keys = ()) -> Keys:
        """Where the file has a stage's key: in the stage, or else among the defaults."""
        stages = self.tree.get("stages")
        return ("stages", number, *keys) if stages and (not keys or keys[0] in stages[number]) else keys


def load_job(path: Path) -> Job:
    tree = read_tree(path)
    if not isinstance(tree, dict) or "steps" in tree:
        raise Refused(f"{path}: this is not a job file, which has a 'taxonomy' and an 'agent' or 'stages'")
    problems, own = Problems(), dict(tree)
    team_part = {key: own.pop(key) for key in Team.model_fields if key in tree}
    try:
        team = team_of(team_part, problems) if team_part else None
        document, _ = validated(own, JobDocument, problems)
        problems.raise_any()
        assert document is not None
        name = document.name or _as_name(document.taxonomy.name)
        job = Job(path, name, document.taxonomy, document.budget, list(_stages(document)), team, tree)
        problems.extend([*document.taxonomy.problems(), *_stage_problems(job)])
        problems.extend(_unreadable_sources(job))
        problems.raise_any()
    except Invalid as error:
        raise _reported(path, tree, error.problems) from None
    job.graphs()
    return job


def _as_name(text: str) -> str:
    return re.sub(r"\W+", "-", text).strip("-")[:48] or "unnamed"


def _stages(document: JobDocument) -> Iterator[Stage]:
    shared = document.model_fields_set.intersection(Stage.model_fields) - {"budget"}
    for stage in document.stages or [Stage()]:
        given = {key: getattr(document, key) for key in shared}
        given |= {key: getattr(stage, key) for key in stage.model_fields_set}
        yield stage.model_copy(update={"id": _as_name(given.get("agent") or "")} | given)


def _stage_problems(job: Job) -> Iterator[Problem]:
    for number, stage in enumerate(job.stages):
        at = partial(job.place, number)
        if stage.agent is None or stage.agent in BUILT_IN_AGENTS:
            yield Problem(at(), "it needs an 'agent' of the team, to label the items")
        elif stage.id in (earlier.id for earlier in job.stages[:number]):
            yield Problem(at(), f"an earlier stage is called {stage.id!r} too; give this one an 'id'")
        for key in stage.model_fields_set.intersection(FIXED_OPTIONS):
            yield Problem(at((key,)), f"a job does not take {key!r}; its steps are made from the data")
        if stage.budget:
            yield Problem(at(("budget",)), "'budget' goes at the top, for the whole job; 'item_budget' is for a batch")


def _unreadable_sources(job: Job) -> Iterator[Problem]:
    for number, stage in enumerate(job.stages):
        for name in stage.source_files or ():
            try:
                (job.path.parent / name).open("rb").close()
            except OSError as error:
                yield Problem(job.place(number, ("sources",)), f"{name} cannot be read: {error.strerror}")


def _hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _in_stage(path: Keys) -> Keys:
    """From a place in a stage's plan, whose first check is the job's own."""
    match path[2:]:
        case ("accept", int(index), *rest):
            return ("accept", index - 1, *rest)
    return path[2:]


def _reported(path: Path, tree: Any, problems: list[Problem]) -> Invalid:
    return report(dict.fromkeys(problems), str(path), partial(line_of, tree))
