"""A team, and where it was found."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from waybill.contracts.errors import Refused
from waybill.contracts.team import Team

DEFAULT_TEAM = Path("waybill.yaml")
IN_A_PROGRAM = "<program>"  # what a run remembers of a team that no file holds in full


class TeamFile(NamedTuple):
    team: Team
    path: Path | None = None  # None for a team that was made in code
    functions: dict[str, Callable[..., Any]] | None = None  # they serve its external agents, in this process

    @property
    def folder(self) -> Path:
        return self.path.absolute().parent if self.path else Path.cwd()

    def name_in(self, home: Path) -> str | None:
        """As a run remembers it: from the project's folder, so that a moved or copied project uses its own team."""
        if self.functions:
            return IN_A_PROGRAM
        if self.path is None:
            return None
        path = self.folder.resolve() / self.path.name
        project = home.resolve().parent
        return str(path.relative_to(project) if home.name == ".waybill" and path.is_relative_to(project) else path)


def team_path(name: str, home: Path) -> Path:
    """Where the team file that a run remembers is now."""
    if name == IN_A_PROGRAM:
        raise Refused(
            "the run's agents are functions of a Python program: continue it there, with `wait` or "
            "`Waybill(resume=True)`, or name a team that has them with --team FILE"
        )
    return home.resolve().parent / name
