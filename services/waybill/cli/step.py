"""`waybill step`: the calls of `ctx`, for a command agent."""

import shlex
from enum import StrEnum
from typing import Annotated

import typer

from waybill.cli.step_link import act, look_up, own_context, show, value_of

app = typer.Typer(help="Calls that a command agent makes from inside its step.", no_args_is_help=True)

Agent = Annotated[str, typer.Argument(metavar="AGENT")]
AsJson = Annotated[bool, typer.Option("--json", help="The value is JSON, not text.")]
_FREE_TEXT = {"ignore_unknown_options": True}  # text may start with a dash


class Scope(StrEnum):
    run = "run"
    project = "project"


class Kind(StrEnum):
    string = "string"
    number = "number"
    boolean = "boolean"
    json = "json"


@app.command()
def effect(
    key: str,
    command: Annotated[list[str], typer.Argument(help="The action, after --. Its stdout is the result.")],
    idempotent: Annotated[bool, typer.Option("--idempotent", help="It is safe to repeat.")] = False,
    scope: Annotated[Scope, typer.Option(help="Where the key holds.")] = Scope.run,
    lookup: Annotated[
        str | None, typer.Option(metavar="CMD", help="Prints the result if it happened; exits 1 in silence if not.")
    ] = None,
    compensate: Annotated[str | None, typer.Option(metavar="AGENT", help="Undoes it if the plan aborts.")] = None,
) -> None:
    """Run a command once for KEY, across attempts, and print its output."""
    with own_context() as ctx:
        words = None if lookup is None else shlex.split(lookup)
        if words == []:
            raise ValueError("--lookup needs a command")
        result = ctx.effect(
            key,
            lambda: act(command),
            lookup=(lambda: look_up(words)) if words else None,
            idempotent=idempotent,
            compensate=compensate,
            scope=scope.value,
        )
        show(result)


@app.command()
def delegate(
    agent: Agent,
    input: Annotated[str | None, typer.Argument(help="Default: null. With -, stdin.")] = None,
    key: Annotated[str | None, typer.Option(help="Names the call, if its input differs between attempts.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the output of a child step. The first call ends the attempt, and the command then starts again."""
    with own_context() as ctx:
        show(ctx.delegate(agent, None if input is None else value_of(input, as_json), key=key))


@app.command()
def handoff(
    agent: Agent,
    input: Annotated[str | None, typer.Argument(help="Default: the step's input. With -, stdin.")] = None,
    as_json: AsJson = False,
) -> None:
    """End the command, and offer the step to another agent."""
    with own_context() as ctx:
        ctx.handoff(agent, *([] if input is None else [value_of(input, as_json)]))


@app.command(context_settings=_FREE_TEXT)
def checkpoint(state: Annotated[str, typer.Argument(help="With -, stdin.")], as_json: AsJson = False) -> None:
    """Save a state for this step's later attempts."""
    with own_context() as ctx:
        ctx.checkpoint(value_of(state, as_json))


@app.command()
def restore(default: Annotated[str, typer.Option(help="Printed if nothing was saved.")] = "") -> None:
    """Print the state that this step last saved."""
    with own_context() as ctx:
        show(ctx.restore(default))


@app.command()
def usage(
    tokens: float = 0,
    cost_usd: float = 0,
    calls: float = 0,
    total: Annotated[str | None, typer.Option(metavar="METER", help="These are the meter's running totals.")] = None,
) -> None:
    """Add to what the attempt has spent."""
    with own_context() as ctx:
        if total is None:
            ctx.usage(tokens=tokens, cost_usd=cost_usd, calls=calls)
        else:
            ctx.usage_total(total, tokens=tokens, cost_usd=cost_usd, calls=calls)


@app.command()
def reserve(tokens: float = 0, cost_usd: float = 0, calls: float = 0) -> None:
    """Make sure of this much more, and print the allowance. With no room, the command ends and its step waits."""
    with own_context() as ctx:
        show(ctx.reserve(tokens=tokens, cost_usd=cost_usd, calls=calls))


@app.command(context_settings=_FREE_TEXT)
def ask(
    question: str,
    choice: Annotated[list[str] | None, typer.Option(help="An answer that is taken; give it once for each.")] = None,
    kind: Annotated[Kind, typer.Option("--type")] = Kind.string,
    form: Annotated[str | None, typer.Option(metavar="JSON", help="Several fields, as in a plan.")] = None,
    default: Annotated[str | None, typer.Option(help="The answer if nobody gives one in time.")] = None,
    key: Annotated[str | None, typer.Option(help="Names the call, if its text differs between attempts.")] = None,
) -> None:
    """Print a person's answer. The first call ends the attempt, and the command then starts again."""
    with own_context() as ctx:
        more = {} if default is None else {"default": value_of(default, kind != Kind.string)}
        fields = None if form is None else value_of(form, True)
        show(ctx.ask(question, choices=choice or None, type=kind.value, form=fields, key=key, **more))


@app.command()
def review() -> None:
    """Print, as JSON, the round, the findings and the output that failed; in the first round, null."""
    with own_context() as ctx:
        show(ctx.review._asdict() if ctx.review else None)


@app.command()
def retry_after(seconds: float, message: Annotated[str, typer.Argument()] = "it was told to retry later") -> None:
    """End the command, and pause its agent on every worker. The attempt does not count."""
    from waybill.agents.errors import Transient

    with own_context():
        raise Transient(message, retry_after=seconds)


@app.command(context_settings=_FREE_TEXT)
def progress(text: str) -> None:
    """Say what the attempt is doing now."""
    with own_context() as ctx:
        ctx.progress(text)


@app.command()
def mcp(
    delegate_to: Annotated[list[str] | None, typer.Option(metavar="AGENT", help="Repeatable.")] = None,
    handoff_to: Annotated[list[str] | None, typer.Option(metavar="AGENT", help="Repeatable.")] = None,
) -> None:
    """Serve MCP on stdio, with tools that reach this attempt and nothing else."""
    from waybill.cli.execution import execute
    from waybill.cli.mcp_serving import for_attempt

    execute(for_attempt(delegate_to or [], handoff_to or []), is_service=True)


@app.command(context_settings=_FREE_TEXT)
def summary(text: str) -> None:
    """Set the step's summary."""
    with own_context() as ctx:
        ctx.summary(text)
