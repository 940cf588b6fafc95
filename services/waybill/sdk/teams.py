"""A team made of a program's callables, a team file, or both."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from waybill.contracts.errors import Refused
from waybill.files import load_team, parse_team
from waybill.operations.team_file import DEFAULT_TEAM, TeamFile
from waybill.sdk.plans import as_data

IN_PROCESS_CONCURRENCY = 32  # a slot costs a task or a thread, not a process
IN_PROCESS_REVISION = "in-process"


@dataclass(frozen=True)
class Agent:
    """A callable with the settings that a team file would give it."""

    function: Callable[..., Any]
    _: KW_ONLY
    description: str | None = None
    concurrency: int | None = None
    capabilities: Sequence[str] | None = None
    limit: Mapping[str, int | str] | None = None
    keys: Sequence[str] | None = None


Agents = Mapping[str, Callable[..., Any] | Agent]
TeamLike = Mapping[str, Any] | str | PathLike[str]


def assemble(agents: Agents, team: TeamLike | None) -> TeamFile:
    if team is None and not agents and DEFAULT_TEAM.exists():
        team = DEFAULT_TEAM
    path = Path(team).absolute() if isinstance(team, str | PathLike) else None
    data = as_data(load_team(path) if path else parse_team(as_data(team or {})))
    specs, functions = data.setdefault("agents", {}), {}
    for name, given in agents.items():
        declared = specs.get(name, {"external": IN_PROCESS_REVISION})
        if "external" not in declared:
            raise Refused(
                f"agent {name!r} is both in `agents` and in {path or 'the team'}; "
                "remove one, or declare it there with `external: v1` to keep its settings"
            )
        settings = vars(given if isinstance(given, Agent) else Agent(given)).copy()
        functions[name] = settings.pop("function")
        chosen = {key: value for key, value in settings.items() if value is not None}
        specs[name] = {"concurrency": IN_PROCESS_CONCURRENCY} | declared | as_data(chosen)
    return TeamFile(parse_team(data), path, functions)
