"""How `waybill step` reaches its attempt, reads and prints values, and runs an effect's commands."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

if TYPE_CHECKING:
    from waybill.agents.context import Context

_NOT_STARTED = 127


@contextmanager
def own_context() -> Iterator["Context"]:
    from waybill.agents.context import Context
    from waybill.agents.errors import DelegationFailed, HandingOff, NoEffect, Transient
    from waybill.agents.runner.relay import SOCKET_VARIABLE, connect
    from waybill.artifacts.remote import artifacts_at
    from waybill.contracts.errors import StepError

    if not (path := os.environ.get(SOCKET_VARIABLE)):
        _fail(f"this works only inside a command agent's step: {SOCKET_VARIABLE} is not set", 2)
    try:
        link = connect(Path(path))
        identity, terms, (home, place) = link.ask("identity")
        try:
            yield Context(link, artifacts_at(home, place, link), identity, terms)
        except HandingOff:
            link.receive()  # the script must not go on, so wait to be killed with it
        except Transient as error:
            if error.retry_after is None:
                raise
            link.tell("pause", str(error), error.retry_after)
            link.receive()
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


def value_of(text: str, as_json: bool) -> Any:
    from pydantic_core import from_json

    from waybill.agents.text import as_text

    text = as_text(sys.stdin.buffer.read()) if text == "-" else text
    try:
        return from_json(text, allow_inf_nan=False) if as_json else text
    except ValueError as error:
        raise ValueError(f"{text[:200]!r} is not JSON: {error}") from None


def show(data: Any) -> None:
    from waybill.agents.text import as_bytes

    if data != "":
        sys.stdout.buffer.write(as_bytes(data) + b"\n")


def act(command: list[str]) -> str:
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


def look_up(command: list[str]) -> str | None:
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
