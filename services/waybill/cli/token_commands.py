"""Commands about who may use a project's API, and what they did."""

from typing import Annotated

from typer import Argument, Option, Typer

from waybill.cli.execution import execute
from waybill.cli.options import Json, Limit

app = Typer()
token = Typer(help="Tokens for the project's API.")
app.add_typer(token, name="token", no_args_is_help=True)
Name = Annotated[str, Argument(metavar="NAME", help="Receipts name it as the actor.")]
Roles = Annotated[list[str], Option("--role", metavar="ROLE", help="admin, submit, approve or read; repeatable.")]


@token.command()
def create(
    name: Name,
    roles: Roles,
    expires: Annotated[str | None, Option(metavar="AGE", help="Such as 12h or 90d. By default, never.")] = None,
    as_json: Json = False,
) -> None:
    """Make one, and print it. It is never shown again."""
    from waybill.cli import tokens

    execute(tokens.create(name, roles, expires, as_json))


@token.command("list")
def list_all(limit: Limit = 100, as_json: Json = False) -> None:
    """List them, newest first, without their secrets."""
    from waybill.cli import tokens

    execute(tokens.list_all(limit, as_json))


@token.command()
def revoke(name: Name, as_json: Json = False) -> None:
    """End one at once, with its open streams."""
    from waybill.cli import tokens

    execute(tokens.revoke(name, as_json))


@app.command()
def console(
    at: Annotated[str | None, Option(metavar="URL", help="Where your browser reaches the service.")] = None,
) -> None:
    """Print a link that signs in to a running service's console. It works once, within ten minutes."""
    from waybill.cli import tokens

    execute(tokens.console_link(at))


@app.command()
def actions(limit: Limit = 100, as_json: Json = False) -> None:
    """Who changed the project outside a run, and who was refused."""
    from waybill.cli import tokens

    execute(tokens.list_actions(limit, as_json))
