"""Commands that look after a project."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from waybill.cli.execution import execute
from waybill.cli.options import Json, Letter, Limit, Team

app = Typer()
dead = Typer(help="Messages that could not be used.")
team = Typer(help="The team that is in force.")
app.add_typer(dead, name="dead", no_args_is_help=True)
app.add_typer(team, name="team", no_args_is_help=True)


@app.command()
def prune(
    runs: Annotated[bool, Option("--runs", help="Also remove runs that have ended, with their receipts.")] = False,
    unmerged: Annotated[bool, Option("--unmerged", help="Even runs with commits that were never merged.")] = False,
    older_than: Annotated[str | None, Option(metavar="AGE", help="Such as 30d. But for runs, 1d by default.")] = None,
    as_json: Json = False,
) -> None:
    """Remove old messages, the artifacts and plans that nothing names and, if asked, old runs."""
    from waybill.cli import upkeep

    execute(upkeep.prune(runs, unmerged, older_than, as_json))


@app.command()
def restore(
    complete: Annotated[bool, Option("--complete", help="The ledger was only moved: nothing has run since.")] = False,
    keep_tokens: Annotated[bool, Option("--keep-tokens", help="No token was revoked since the backup.")] = False,
    as_json: Json = False,
) -> None:
    """Make a ledger that came from a backup safe to use. Run it before anything else is started on it."""
    from waybill.cli import restoring

    execute(restoring.restore(complete, keep_tokens, as_json))


@dead.command("list")
def list_letters(limit: Limit = 100, as_json: Json = False) -> None:
    """List them, newest first."""
    from waybill.cli import upkeep

    execute(upkeep.list_letters(limit, as_json))


@dead.command("show")
def show_letter(letter: Letter, as_json: Json = False) -> None:
    """Print one, with its message."""
    from waybill.cli import upkeep

    execute(upkeep.show_letter(letter, as_json))


@dead.command("retry")
def retry_letter(letter: Letter, as_json: Json = False) -> None:
    """Deliver one again. If it is still bad, it stays."""
    from waybill.cli import upkeep

    execute(upkeep.retry_letter(letter, as_json))


@dead.command("drop")
def drop_letter(letter: Letter, as_json: Json = False) -> None:
    """Forget one."""
    from waybill.cli import upkeep

    execute(upkeep.drop_letter(letter, as_json))


@team.command("apply")
def apply_team(
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="The same as --team.", readable=False)] = None,
    team: Team = None,
    rotate: Annotated[list[str] | None, Option(metavar="AGENT", help="Give its login a new password.")] = None,
    as_json: Json = False,
) -> None:
    """Put the team file in force on a fleet, with mailboxes and broker logins."""
    from waybill.cli import upkeep

    execute(upkeep.apply_team(file or team, rotate or [], as_json))


@team.command("show")
def show_team(team: Team = None, as_json: Json = False) -> None:
    """Print the fleet's team or, with no fleet, the team file's."""
    from waybill.cli import upkeep

    execute(upkeep.show_team(team, as_json))
