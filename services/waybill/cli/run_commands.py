"""Commands about runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from waybill.cli.execution import execute
from waybill.cli.options import Id, Inputs, Json, Limit, Plan, Quiet, Run, RunsTeam, Team

app = Typer()


@app.command()
def run(
    plan: Plan, inputs: Inputs = None, run_id: Id = None, team: Team = None, as_json: Json = False, quiet: Quiet = False
) -> None:
    """Run a plan here, with no server.

    The same --id again continues that run, or prints its result.
    """
    from waybill.cli import running

    execute(running.run(plan, inputs or [], run_id, team, as_json, quiet))


@app.command()
def resume(
    run_id: Run,
    team: RunsTeam = None,
    as_json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Continue a run after Ctrl-C, a crash or an answer."""
    from waybill.cli import running

    execute(running.resume(run_id, team, as_json, quiet))


@app.command()
def submit(plan: Plan, inputs: Inputs = None, run_id: Id = None, team: Team = None, as_json: Json = False) -> None:
    """Start a run, and print its id."""
    from waybill.cli import running

    execute(running.submit(plan, inputs or [], run_id, team, as_json))


@app.command()
def wait(run_id: Run, as_json: Json = False, quiet: Quiet = False) -> None:
    """Follow a run, and print its result."""
    from waybill.cli import running

    execute(running.wait(run_id, as_json, quiet))


@app.command()
def validate(plan: Plan, inputs: Inputs = None, team: Team = None, as_json: Json = False) -> None:
    """Check a plan against its team, and any inputs given. Runs nothing."""
    from waybill.cli import loading

    execute(loading.validate(plan, inputs or [], team, as_json))


@app.command()
def status(
    run_id: Annotated[str | None, Argument(metavar="[RUN]")] = None,
    as_json: Json = False,
    unfolded: Annotated[bool, Option("--all", help="Show every item of a large fan-out.")] = False,
    limit: Limit = 20,
) -> None:
    """Who owns each step and why it waits; with no RUN, the runs and agents."""
    from waybill.cli import inspecting

    execute(inspecting.overview(limit, as_json) if run_id is None else inspecting.status(run_id, as_json, unfolded))


@app.command()
def output(
    run_id: Run,
    step: Annotated[str | None, Option(metavar="ID", help="A step's output, not the run's.")] = None,
    to: Annotated[
        str | None, Option(metavar="PATH", help="A folder for the value and files; a name like a.txt for the value.")
    ] = None,
    records: Annotated[bool, Option("--records", help="List the logs and transcripts; with --to, save them.")] = False,
    record: Annotated[str | None, Option(metavar="NAME", help="Print one of them, such as log or transcript.")] = None,
    as_json: Json = False,
) -> None:
    """Print a run's output, or save it with its files."""
    from waybill.cli import fetching, stored_records

    if records or record is not None:
        execute(stored_records.records(run_id, step, record, to, as_json))
    else:
        execute(fetching.output(run_id, step, to, as_json))


@app.command()
def receipts(run_id: Run, as_json: Json = False) -> None:
    """Print a run's log."""
    from waybill.cli import inspecting

    execute(inspecting.receipts(run_id, as_json))


@app.command()
def export(
    run_id: Run,
    to: Annotated[Path | None, Option(metavar="FOLDER", help="A new folder. Default: run-RUN.")] = None,
    as_json: Json = False,
) -> None:
    """Write a run's receipts, plans and evidence as plain files, with a case for each failed step."""
    from waybill.cli import exporting

    execute(exporting.export(run_id, to, as_json))


@app.command()
def replay(
    run_id: Annotated[str, Argument(metavar="RUN|FOLDER", help="A run's id, or an export's folder.")],
    rebuild: Annotated[bool, Option("--rebuild", help="Replace the stored state with the result.")] = False,
    head: Annotated[str | None, Option(metavar="HASH", help="The head that the export must have.")] = None,
    as_json: Json = False,
) -> None:
    """Work out a run's state from its log, and compare; or check an export. Exits 1 if they differ."""
    from waybill.cli import exporting, inspecting

    if exporting.names_a_folder(run_id) or head is not None:
        execute(exporting.replay(Path(run_id), head, rebuild, as_json))
    execute(inspecting.replay(run_id, rebuild, as_json))
