"""The tree of commands."""

from typing import Annotated

import typer

from waybill.cli import (
    admin_commands,
    batch_commands,
    mcp_commands,
    projects,
    repo_commands,
    run_commands,
    schedule_commands,
    service_commands,
    setup_commands,
    steering_commands,
    step,
    talk_commands,
    token_commands,
)

# Help is plain text: Rich would take several times as long to import as all the rest.
app = typer.Typer(
    cls=projects.ProjectGroup,
    help="A runtime for teams of AI agents.",
    epilog="Exit status: 0 success, 1 the run failed or was cancelled, 2 bad input, 3 the run waits for a person.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.add_typer(setup_commands.app)
app.add_typer(run_commands.app)
app.add_typer(talk_commands.app)
app.add_typer(batch_commands.app)
app.add_typer(steering_commands.app)
app.add_typer(repo_commands.app)
app.add_typer(service_commands.app)
app.add_typer(mcp_commands.app)
app.add_typer(admin_commands.app)
app.add_typer(token_commands.app)
app.add_typer(schedule_commands.app, name="schedule", no_args_is_help=True)
app.add_typer(step.app, name="step")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"waybill {version('waybill-agents')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass
