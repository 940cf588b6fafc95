"""`secrets`."""

from pathlib import Path

from waybill.cli.text import show
from waybill.files import load_team
from waybill.operations.fleet_secrets import write_secrets
from waybill.operations.team_file import DEFAULT_TEAM
from waybill.settings import load_settings


async def make_secrets(folder: Path, team: Path | None) -> None:
    written = write_secrets(folder, load_settings().project, load_team(team or DEFAULT_TEAM).agents)
    show("\n".join(f"wrote {path}" for path in written) or f"the secrets in {folder} are up to date")
