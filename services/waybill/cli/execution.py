"""Runs a command's work on an event loop, and turns its errors and signals into an exit status."""

import gc
import signal
from collections.abc import Coroutine
from typing import Any, NoReturn

import typer

FAILED, BAD_INPUT, WAITS_FOR_A_PERSON = 1, 2, 3
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

Work = Coroutine[Any, Any, int | None]


def execute(work: Work, *, is_service: bool = False) -> NoReturn:
    """A signal cancels the work, and then sets the status. A service that is told to stop has not failed."""
    import uvloop
    from pydantic import ValidationError

    from waybill.agents.runner.processes import keep_private
    from waybill.cli.text import tell
    from waybill.contracts.errors import WaybillError
    from waybill.operations.requests import refusal

    keep_private()  # agents on this machine may run as the same user
    if is_service:
        from waybill.logs import log_as_a_service

        log_as_a_service()
    tune_collector()
    try:
        status = uvloop.run(_until_signalled(work, is_service))
    except BrokenPipeError:
        raise  # Typer ends quietly
    except (WaybillError, ValidationError, OSError) as error:
        tell(f"error: {refusal(error) if isinstance(error, ValidationError) else error}")
        status = BAD_INPUT
    raise typer.Exit(status)


def tune_collector() -> None:
    gc.freeze()  # modules live as long as the process, so collections need not visit them
    gc.set_threshold(50_000)  # at the default, a large run's rows are visited over and over as they are read


def stop_signals() -> list[signal.Signals]:
    """Under nohup, a hang-up stays ignored."""
    return [number for number in STOP_SIGNALS if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN]


async def _until_signalled(work: Work, is_service: bool) -> int:
    import asyncio

    task, heard = asyncio.create_task(work), []

    def stop(number: int) -> None:
        heard.append(number)
        if len(heard) == 1:  # another would cut short the cleaning up, which is bounded
            task.cancel()

    for number in stop_signals():
        asyncio.get_running_loop().add_signal_handler(number, stop, number)
    try:
        return await task or 0
    except asyncio.CancelledError:
        return 0 if is_service and heard[0] == signal.SIGTERM else 128 + heard[0]
