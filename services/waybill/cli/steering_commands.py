"""Commands that steer a run."""

from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from waybill.cli.execution import execute
from waybill.cli.options import Inputs, Json, Plan, Run, RunsTeam, Step

app = Typer()
Remark = Annotated[list[str] | None, Argument(metavar="[REMARK]...")]
Shown = Annotated[
    str | None, Option(metavar="HASH", help="Refuse if the question is no longer the one with this hash.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be kept, run and stopped; change nothing.")]
Yes = Annotated[bool, Option("--yes", help="Confirm a change of goal or permissions, or an unsafe repeat.")]
_FREE_TEXT = {"ignore_unknown_options": True}  # an answer may start with a dash


@app.command(context_settings=_FREE_TEXT)
def answer(
    run_id: Run,
    step: Step,
    value: Annotated[list[str], Argument(metavar="VALUE...")],
    shown: Shown = None,
    as_json: Json = False,
) -> None:
    """Answer a step's question: with an option, or a form's NAME=VALUE pairs or JSON.

    The id of a for_each stands for all the decisions that are open beneath it.
    """
    from waybill.cli import steering

    execute(steering.answer(run_id, step, value, shown, as_json))


@app.command()
def approve(
    run_id: Annotated[str | None, Argument(metavar="RUN")] = None,
    step: Annotated[str | None, Argument(metavar="STEP")] = None,
    remark: Remark = None,
    everything: Annotated[bool, Option("--all", help="Every approval that waits in RUN, or in any run.")] = False,
    shown: Shown = None,
    as_json: Json = False,
) -> None:
    """Approve a step. `waybill diff RUN` shows the changes that wait."""
    from waybill.cli import approving, steering

    if everything and not (step or shown):
        execute(approving.approve_all(run_id, as_json))
    elif run_id and step and not everything:
        execute(steering.answer(run_id, step, ["approve", *(remark or [])], shown, as_json, verdict=True))
    else:
        raise BadParameter("give RUN and STEP, or else --all with at most a RUN")


@app.command()
def deny(run_id: Run, step: Step, remark: Remark = None, shown: Shown = None, as_json: Json = False) -> None:
    """Deny a step, which fails it."""
    from waybill.cli import steering

    execute(steering.answer(run_id, step, ["deny", *(remark or [])], shown, as_json, verdict=True))


@app.command()
def budget(
    run_id: Run,
    limits: Annotated[list[str] | None, Argument(metavar="[UNIT=LIMIT]...")] = None,
    step: Annotated[str | None, Option(metavar="ID", help="A step's budget, not the run's.")] = None,
    as_json: Json = False,
) -> None:
    """Show usage and limits, or set limits, as in cost_usd=5 timeout=1h."""
    from waybill.cli import steering

    execute(steering.budget(run_id, step, limits or [], as_json))


@app.command()
def replan(
    run_id: Run,
    plan: Plan,
    inputs: Inputs = None,
    team: RunsTeam = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Give a run a new plan or inputs, and keep every result that still stands.

    Inputs that are not given keep the run's values.
    """
    from waybill.cli import replanning

    execute(replanning.replan(run_id, plan, inputs or [], team, dry_run, yes, as_json))


@app.command()
def retry(
    run_id: Run,
    step: Annotated[str | None, Option("--from", metavar="STEP", help="Run it again, whatever its result.")] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Try again what failed or was cancelled."""
    from waybill.cli import replanning

    execute(replanning.retry(run_id, step, dry_run, yes, as_json))


@app.command()
def cancel(run_id: Run, as_json: Json = False) -> None:
    """Stop a run and all its steps."""
    from waybill.cli import steering

    execute(steering.cancel(run_id, as_json))
