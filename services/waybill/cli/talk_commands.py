"""Commands that talk with a team."""

from typer import Typer

from waybill.cli.execution import execute
from waybill.cli.options import Json, Run

app = Typer()


@app.command()
def conversation(run_id: Run, as_json: Json = False) -> None:
    """Print who said what to whom in a run."""
    from waybill.cli import transcript

    execute(transcript.conversation(run_id, as_json))
