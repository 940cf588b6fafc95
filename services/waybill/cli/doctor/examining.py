"""Looks at everything that a run would need, and goes on past each problem."""

import os
import re
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from waybill.agents import build_agent
from waybill.agents.prices import unpriced
from waybill.cli.doctor import Result
from waybill.cli.doctor.servers import examine_servers
from waybill.cli.doctor.tools import Tools
from waybill.cli.doctor.trials import try_checks
from waybill.cli.execution import FAILED
from waybill.cli.loading import checked_team
from waybill.cli.text import counted, indented, show, show_json
from waybill.contracts.errors import Invalid, Refused, StepError, WaybillError, nearest
from waybill.contracts.team import BUILT_IN_AGENTS, AgentSpec
from waybill.files import load_plan, load_team
from waybill.files.report import report
from waybill.operations.pricing import check_prices, lacks_a_price
from waybill.operations.team_file import DEFAULT_TEAM, TeamFile
from waybill.repos.git import MIN_VERSION, git
from waybill.repos.repository import Repository
from waybill.settings import Settings, load_settings

_CAPABILITIES = ("read", "edit", "network", "push", "merge", "deploy", "secrets", "send")


async def doctor(plan: Path | None, team: Path | None, as_json: bool) -> int:
    results = []
    async for result in _examine(plan, team):
        results.append(result)
        if not as_json:
            show(f"{result.level:<8} {result.subject}: {indented(result.text)}")
    problems = sum(result.level == "problem" for result in results)
    if as_json:
        show_json({"problems": problems, "results": [result._asdict() for result in results]})
    else:
        show(counted(problems, "problem") if problems else "no problems")
    return FAILED if problems else 0


async def _examine(plan: Path | None, team: Path | None) -> AsyncIterator[Result]:
    try:
        settings = load_settings()
    except Refused as error:
        yield Result("problem", "settings", str(error))
        settings = Settings.model_construct()
    else:
        for result in await examine_servers(settings):
            yield result
    team_file, graph = None, None
    if plan:
        try:
            loaded = load_plan(plan)
            team_file = checked_team(loaded, team)
            check_prices(loaded.graph, team_file.team)
            graph = loaded.graph
            yield Result("ok", f"plan {plan}", "the team has the agents and capabilities that it needs")
        except WaybillError as error:
            yield Result(
                "problem", f"plan {plan}", str(report(error.problems)) if isinstance(error, Invalid) else str(error)
            )
    if team_file is None and team is None and not DEFAULT_TEAM.exists():
        if not settings.url and not plan:
            yield Result("warning", "team", f"there is no {DEFAULT_TEAM} here; `waybill init` writes one")
        return
    try:
        team_file = team_file or TeamFile(load_team(team or DEFAULT_TEAM), team or DEFAULT_TEAM)
    except WaybillError as error:
        yield Result("problem", "team", str(error))
        return
    is_sound = True
    for results in (_agents(team_file, settings.home), _repositories(team_file, settings.home)):
        async for result in results:
            is_sound &= result.level != "problem"
            yield result
    if graph and is_sound:
        async for result in try_checks(graph, team_file, settings):
            yield result


async def _agents(team_file: TeamFile, home: Path) -> AsyncIterator[Result]:
    tools = Tools(team_file.folder)
    for name, spec in team_file.team.agents.items():
        subject = f"agent {name}"
        if spec.kind == "external" or (name in BUILT_IN_AGENTS and not spec.model):
            continue
        if refusal := await _refusal(name, spec, team_file.folder, home):
            yield Result("problem", subject, refusal)
        elif spec.cli:
            for result in await tools.examine(subject, spec):
                yield result
        else:
            yield Result("ok", subject, f"this {spec.kind} agent starts")
        for text in _warnings(spec):
            yield Result("warning", subject, text)


async def _refusal(name: str, spec: AgentSpec, folder: Path, home: Path) -> str | None:
    """As a worker would start it, which gives it no work."""
    agent = build_agent(name, spec, team_folder=folder, home=home)
    try:
        await agent.start()
    except (WaybillError, OSError) as error:
        return str(error).removeprefix(f"agent {name!r}: ")
    finally:
        await agent.close()
    return None


def _warnings(spec: AgentSpec) -> Iterator[str]:
    for name in spec.env:
        if name not in os.environ:
            yield f"`env` names {name}, which is not set; set it where the agent's worker starts"
    for capability in spec.capabilities:
        if capability not in _CAPABILITIES and (hint := nearest(capability, _CAPABILITIES)).count("did you mean"):
            yield f"the capability {capability!r} grants nothing by itself{hint}"
    if spec.kind in ("model", "cli") and lacks_a_price(spec):
        yield f"it is refused whenever {unpriced(spec.model)}"


async def _repositories(team_file: TeamFile, home: Path) -> AsyncIterator[Result]:
    for name, spec in team_file.team.repos.items():
        subject, repository = f"repo {name}", Repository(name, spec, team_file.folder, home)
        try:
            if _numbers(version := (await git(Path(), "version")).text) < _numbers(MIN_VERSION):
                raise StepError(f"{version} is too old; install git {MIN_VERSION} or newer")
            commit = (await repository.pin())["commit"]
        except StepError as error:
            yield Result("problem", subject, f"{error}; check its `url` and `branch`, and that git can reach it")
            continue
        yield Result("ok", subject, f"runs start from {commit[:12]}")
        if spec.setup and (refusal := await _refusal(name, AgentSpec(command=spec.setup), team_file.folder, home)):
            yield Result("problem", subject, f"its `setup` cannot run: {refusal}")
        if repository.path and (repository.path / ".git").exists():
            changed = await git(repository.path, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no")
            if changed.text:
                yield Result("warning", subject, "agents will not see its uncommitted changes; commit them first")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]
