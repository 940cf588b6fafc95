"""The `batch` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from waybill.cli.execution import execute
from waybill.cli.options import Json, Quiet, Team

app = Typer()


@app.command()
def batch(
    job: Annotated[Path, Argument(metavar="JOB", help="A job file, YAML or JSON.", readable=False)],
    data: Annotated[Path, Argument(metavar="DATA", help="A CSV, TSV, .jsonl or .txt file.", readable=False)],
    column: Annotated[str | None, Option(metavar="NAME", help="Holds the texts. A .txt needs none.")] = None,
    to: Annotated[Path | None, Option(metavar="FILE", help="The CSV to write.", readable=False)] = None,
    encoding: Annotated[str, Option(metavar="NAME", help="Of DATA, such as cp1252 or utf-16.")] = "UTF-8",
    sample: Annotated[
        int | None, Option(metavar="N", min=1, max=10**9, help="Label N random texts, and estimate the full cost.")
    ] = None,
    labelled: Annotated[str | None, Option(metavar="COLUMN", help="Holds true labels, to score against.")] = None,
    precision: Annotated[
        float, Option(metavar="SHARE", min=0, max=1, help="What the threshold for abstaining should reach.")
    ] = 0.95,
    job_id: Annotated[str | None, Option("--id", metavar="ID", help="Its runs are ID.1, ID.2 and so on.")] = None,
    team: Team = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Label every row of a file, in batches.

    The same command again asks only for what is missing.
    """
    from waybill.cli.batching import Arguments, run_job

    execute(
        run_job(Arguments(job, data, column, to, encoding, sample, labelled, precision, job_id, team, as_json, quiet))
    )
