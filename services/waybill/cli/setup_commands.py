"""Commands that get a project ready."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from waybill.cli.execution import execute
from waybill.cli.mcp_commands import McpClient
from waybill.cli.options import Json, Team

app = Typer()


@app.command()
def init(
    test: Annotated[str | None, Option(metavar="COMMAND", help="Runs the tests. Default: it is looked for.")] = None,
    mcp: Annotated[
        list[McpClient] | None, Option(help="Also add `waybill mcp` to this client's configuration; repeatable.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a team file for the coding agents installed here, and a plan that fixes issues. Overwrites nothing."""
    from waybill.cli.starting import initializing

    execute(initializing.init(test, mcp or [], as_json))


@app.command()
def doctor(
    plan: Annotated[
        Path | None,
        Argument(metavar="[PLAN]", help="Check that the team suits it, and run its test commands.", readable=False),
    ] = None,
    team: Team = None,
    as_json: Json = False,
) -> None:
    """Check servers, logins, agents and repositories, and say how to mend each. Asks no model."""
    from waybill.cli.doctor import examining

    execute(examining.doctor(plan, team, as_json))
