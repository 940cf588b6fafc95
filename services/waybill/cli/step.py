"""`waybill step`: the calls of `ctx`, for a command agent."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

if TYPE_CHECKING:
    from waybill.agents.context import Context

app = typer.Typer(help="Calls that a command agent makes from inside its step.", no_args_is_help=True)

Agent = Annotated[str, typer.Argument(metavar="AGENT")]
AsJson = Annotated[bool, typer.Option("--json", help="The value is JSON, not text.")]
_FREE_TEXT = {"ignore_unknown_options": True}  # text may start with a dash
_NOT_STARTED = 127


class Scope(StrEnum):
    run = "run"
    project = "project"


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
    with _context() as ctx:
        words = None if lookup is None else shlex.split(lookup)
        if words == []:
            raise ValueError("--lookup needs a command")
        result = ctx.effect(
            key,
            lambda: _act(command),
            lookup=(lambda: _look_up(words)) if words else None,
            idempotent=idempotent,
            compensate=compensate,
            scope=scope.value,
        )
        _show(result)


@app.command()
def delegate(
    agent: Agent,
    input: Annotated[str | None, typer.Argument(help="Default: null. With -, stdin.")] = None,
    key: Annotated[str | None, typer.Option(help="Names the call, if its input differs between attempts.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the output of a child step. The first call ends the attempt, and the command then starts again."""
    with _context() as ctx:
        _show(ctx.delegate(agent, None if input is None else _value(input, as_json), key=key))


@app.command()
def handoff(
    agent: Agent,
    input: Annotated[str | None, typer.Argument(help="Default: the step's input. With -, stdin.")] = None,
    as_json: AsJson = False,
) -> None:
    """End the command, and offer the step to another agent."""
    with _context() as ctx:
        ctx.handoff(agent, *([] if input is None else [_value(input, as_json)]))


@app.command(context_settings=_FREE_TEXT)
def checkpoint(state: Annotated[str, typer.Argument(help="With -, stdin.")], as_json: AsJson = False) -> None:
    """Save a state for this step's later attempts."""
    with _context() as ctx:
        ctx.checkpoint(_value(state, as_json))


@app.command()
def restore(default: Annotated[str, typer.Option(help="Printed if nothing was saved.")] = "") -> None:
    """Print the state that this step last saved."""
    with _context() as ctx:
        _show(ctx.restore(default))


@app.command()
def usage(tokens: float = 0, cost_usd: float = 0, calls: float = 0) -> None:
    """Add to what the attempt has spent."""
    with _context() as ctx:
        ctx.usage(tokens=tokens, cost_usd=cost_usd, calls=calls)


@app.command(context_settings=_FREE_TEXT)
def progress(text: str) -> None:
    """Say what the attempt is doing now."""
    with _context() as ctx:
        ctx.progress(text)


@app.command(context_settings=_FREE_TEXT)
def summary(text: str) -> None:
    """Set the step's summary."""
    with _context() as ctx:
        ctx.summary(text)


@contextmanager
def _context() -> Iterator["Context"]:
    from waybill.agents.context import Context
    from waybill.agents.errors import DelegationFailed, HandingOff, NoEffect
    from waybill.agents.runner.relay import SOCKET_VARIABLE, connect
    from waybill.agents.store import Store
    from waybill.contracts.errors import StepError

    if not (path := os.environ.get(SOCKET_VARIABLE)):
        _fail(f"this works only inside a command agent's step: {SOCKET_VARIABLE} is not set", 2)
    try:
        link = connect(Path(path))
        identity, home = link.ask("identity")
        try:
            yield Context(link, Store(Path(home)), identity)
        except HandingOff:
            link.receive()  # the script must not go on, so wait to be killed with it
        link.ask("identity")  # once this is answered, all that was said before has been heard
    except NoEffect as error:
        _fail(str(error), _NOT_STARTED)
    except (DelegationFailed, StepError, OSError) as error:
        _fail(str(error), 1)
    except ValueError as error:
        _fail(str(error), 2)


def _fail(message: str, status: int) -> NoReturn:
    print(f"waybill step: {message}", file=sys.stderr)
    raise typer.Exit(status)


def _value(text: str, as_json: bool) -> Any:
    from pydantic_core import from_json

    from waybill.agents.text import as_text

    text = as_text(sys.stdin.buffer.read()) if text == "-" else text
    try:
        return from_json(text, allow_inf_nan=False) if as_json else text
    except ValueError as error:
        raise ValueError(f"{text[:200]!r} is not JSON: {error}") from None


def _show(data: Any) -> None:
    from waybill.agents.text import as_bytes

    if data != "":
        sys.stdout.buffer.write(as_bytes(data) + b"\n")


def _act(command: list[str]) -> str:
    import subprocess

    from waybill.agents.errors import NoEffect
    from waybill.agents.text import as_text

    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE)
    except OSError as error:
        raise NoEffect(f"{command[0]} cannot be started: {error}") from None
    output, _ = process.communicate()
    if status := process.returncode:
        sys.stdout.buffer.write(output)
        raise typer.Exit(status if status > 0 else 128 - status)
    return as_text(output)


def _look_up(command: list[str]) -> str | None:
    """Only an unmistakable answer counts: a wrong one would repeat the effect, or skip it."""
    import subprocess

    from waybill.agents.text import as_text

    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode == 0 and done.stdout.strip():
        return as_text(done.stdout)
    if done.returncode == 1 and not done.stdout and not done.stderr:
        return None
    _fail(
        f"the look-up {shlex.join(command)!r} exited with status {done.returncode} and gave no clear answer; it must "
        f"print the result and exit 0, or print nothing and exit 1\n{as_text(done.stderr)}".rstrip(),
        os.EX_TEMPFAIL if done.returncode == os.EX_TEMPFAIL else 1,
    )
