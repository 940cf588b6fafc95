"""Commands that serve until they are stopped, and what they need first."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from waybill.cli.execution import execute
from waybill.cli.options import Team

app = Typer()
Also = Annotated[list[str] | None, Option(metavar="PROJECT=FILE", help="Another project, with its team; repeatable.")]
Served = Annotated[list[Path] | None, Option("--a2a", metavar="PLAN", help="Serve it as an A2A agent; repeatable.")]


@app.command()
def up(team: Team = None, also: Also = None, a2a: Served = None) -> None:
    """Orchestrator, workers and API in one process, with no server."""
    from waybill.cli import serving

    execute(serving.up(team, also or [], a2a), is_service=True)


@app.command()
def orchestrator(team: Team = None, a2a: Served = None) -> None:
    """Serve a fleet's ledger and API.

    It applies the team file, if there is one and it has changed since the last start.
    """
    from waybill.cli import serving

    execute(serving.orchestrator(team, a2a), is_service=True)


@app.command()
def worker(
    agents: Annotated[list[str] | None, Option("--agent", metavar="NAME", help="Default: all; repeatable.")] = None,
    team: Team = None,
) -> None:
    """Serve a fleet's agents.

    SIGTERM lets running attempts finish. Ctrl-C, or a second signal, hands them back.
    """
    from waybill.cli import working

    execute(working.worker(team, agents), is_service=True)


@app.command()
def secrets(folder: Annotated[Path, Argument(metavar="FOLDER")], team: Team = None) -> None:
    """Make a fleet's passwords and confined logins, in a folder for each service.

    Those that exist are kept, so run it again when the team changes.
    """
    from waybill.cli import provisioning

    execute(provisioning.make_secrets(folder, team))
