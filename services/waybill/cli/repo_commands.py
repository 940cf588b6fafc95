"""Commands about the commits that a run makes."""

from typing import Annotated

from typer import Argument, Option, Typer

from waybill.cli.execution import execute
from waybill.cli.options import Json, Run

app = Typer()


@app.command()
def diff(run_id: Run, step: Annotated[str | None, Argument(metavar="[STEP]")] = None) -> None:
    """Print the diffs that wait for approval, or else all that the run's steps made; or one step's."""
    from waybill.cli import commits

    execute(commits.diff(run_id, step))


@app.command()
def land(
    run_id: Run,
    branch: Annotated[str | None, Option(metavar="NAME", help="Which one, if the run merged into several.")] = None,
    as_json: Json = False,
) -> None:
    """Fast-forward your clean checkout to the run's branch.

    A run that can go on, as after an approval, is first followed to its end.
    """
    from waybill.cli import commits

    execute(commits.land(run_id, branch, as_json))
