"""A team, and where it was found."""

from pathlib import Path
from typing import NamedTuple

from waybill.contracts.team import Team

DEFAULT_TEAM = Path("waybill.yaml")


class TeamFile(NamedTuple):
    team: Team
    path: Path | None = None  # None for a team that was made in code

    @property
    def folder(self) -> Path:
        return self.path.absolute().parent if self.path else Path.cwd()

    @property
    def name(self) -> str | None:
        """As a run remembers it."""
        return str(self.folder.resolve() / self.path.name) if self.path else None
