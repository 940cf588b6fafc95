"""Commands about schedules."""

from typing import Annotated

from typer import Argument, Option, Typer

from waybill.cli.execution import execute
from waybill.cli.options import Inputs, Json, Plan, Team

app = Typer(help="Run plans at set times. A fleet's orchestrators fire them, or `waybill up`.")
Name = Annotated[str, Argument(metavar="NAME")]


@app.command()
def add(
    name: Name,
    plan: Plan,
    cron: Annotated[str, Option(metavar="FIELDS", help='Minute, hour, day, month and weekday, as in "30 2 * * *".')],
    timezone: Annotated[str, Option(metavar="ZONE", help="Such as America/New_York.")] = "UTC",
    inputs: Inputs = None,
    replace: Annotated[bool, Option("--replace", help="Change the schedule of this name.")] = False,
    team: Team = None,
    as_json: Json = False,
) -> None:
    """Store a plan and its inputs, to be run at each tick."""
    from waybill.cli import scheduling

    execute(scheduling.add(name, plan, cron, timezone, inputs or [], replace, team, as_json))


@app.command("list")
def list_all(as_json: Json = False) -> None:
    """What is scheduled, what last ran, and whether that was verified."""
    from waybill.cli import scheduling

    execute(scheduling.list_all(as_json))


@app.command()
def show(name: Name, as_json: Json = False) -> None:
    """Print one, with its newest runs and missed ticks."""
    from waybill.cli import scheduling

    execute(scheduling.show_one(name, as_json))


@app.command()
def pause(name: Name, as_json: Json = False) -> None:
    """Start no more runs. Those that have started go on."""
    from waybill.cli import scheduling

    execute(scheduling.set_paused(name, True, as_json))


@app.command()
def resume(name: Name, as_json: Json = False) -> None:
    """Go on from the next tick."""
    from waybill.cli import scheduling

    execute(scheduling.set_paused(name, False, as_json))


@app.command()
def remove(name: Name, as_json: Json = False) -> None:
    """Forget one. Its runs stay."""
    from waybill.cli import scheduling

    execute(scheduling.remove(name, as_json))
