"""`waybill mcp`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from waybill.cli.execution import execute
from waybill.cli.options import Team

app = Typer()


class McpClient(StrEnum):
    claude = "claude"
    codex = "codex"
    cursor = "cursor"


@app.command()
def mcp(
    agent: Annotated[
        str | None, Option(metavar="NAME", help="The interactive agent to be. Default: the team's only one.")
    ] = None,
    team: Team = None,
    folder: Annotated[
        Path | None, Option(metavar="DIR", exists=True, file_okay=False, help="Work as if started there.")
    ] = None,
    answers: Annotated[bool, Option("--allow-answers", help="Let the session approve and answer for you.")] = False,
    http: Annotated[bool, Option("--http", help="Serve streamable HTTP at /mcp, as `waybill up` does.")] = False,
    config: Annotated[McpClient | None, Option(help="Print this client's configuration, and serve nothing.")] = None,
    write: Annotated[bool, Option("--write", help="With --config: add it to the client's file here.")] = False,
) -> None:
    """Serve MCP on stdio, so that a Claude Code, Codex or Cursor session is one of the team."""
    from waybill.cli import mcp_serving

    os.chdir(folder or ".")
    if config or write:
        execute(mcp_serving.configure(config, agent, team, answers, write))
    execute((mcp_serving.over_http if http else mcp_serving.over_stdio)(agent, team, answers), is_service=True)
