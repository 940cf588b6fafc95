"""Commands that talk with a team."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from waybill.cli.execution import execute
from waybill.cli.options import Id, Json, Quiet, Run, RunsTeam, Team

app = Typer()
Attachments = Annotated[
    list[Path] | None,
    Option("--attach", "-a", metavar="FILE", help="A file for every step; repeatable.", readable=False),
]


@app.command()
def ask(
    goal: Annotated[list[str], Argument(metavar="GOAL")],
    files: Attachments = None,
    budget: Annotated[list[str] | None, Option(metavar="UNIT=LIMIT", help="As in cost_usd=2; repeatable.")] = None,
    approve_plan: Annotated[bool, Option("--approve-plan", help="Show each plan, and wait for approval.")] = False,
    run_id: Id = None,
    team: Team = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Give the team's commander a goal. It answers, or has a plan made and run."""
    from waybill.cli import talking

    execute(talking.ask(" ".join(goal), files or [], budget or [], approve_plan, run_id, team, as_json, quiet))


@app.command()
def say(
    run_id: Run,
    text: Annotated[list[str], Argument(metavar="TEXT")],
    to: Annotated[str | None, Option(metavar="AGENT", help="Or a step. The text may start with @AGENT.")] = None,
    team: RunsTeam = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Follow up with a run's commander, or with one agent in its existing context."""
    from waybill.cli import talking

    execute(talking.say(run_id, " ".join(text), to, team, as_json, quiet))


@app.command()
def conversation(run_id: Run, as_json: Json = False) -> None:
    """Print who said what to whom in a run."""
    from waybill.cli import transcript

    execute(transcript.conversation(run_id, as_json))
