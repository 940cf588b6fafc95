"""A runner's life: one attempt after another, for as long as each leaves the process clean."""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from waybill.agents.runner.attempt import Attempt
from waybill.agents.runner.failures import unsuccessful
from waybill.agents.runner.processes import has_children
from waybill.agents.runner.scratch import Scratch
from waybill.agents.wire import Channel, Message
from waybill.artifacts.folder import ArtifactFolder
from waybill.contracts.limits import MAX_SUMMARY_CHARS
from waybill.core.encoding import shorten

if TYPE_CHECKING:  # a runner needs no pydantic
    from waybill.contracts.values import Value


class Work(Protocol):
    """One kind of agent."""

    def perform(self, attempt: Attempt, data: Any) -> Any:
        """The output for this input."""

    def tidy(self) -> bool:
        """Called after each attempt. False if something of it is still running."""


def run_attempts(connection: socket.socket, work: Work, settings: dict[str, Any]) -> None:
    connection.setblocking(True)  # whatever default timeout the import set
    channel = Channel(connection)
    store = ArtifactFolder(Path(settings["home"], "artifacts"))
    scratch = Scratch(settings["home"], settings["label"])
    streams = (sys.stdout, sys.stderr)
    with suppress(ConnectionError):
        while True:
            _, shared, *order = channel.receive()
            attempt = Attempt(channel, ArtifactFolder(Path(shared)) if shared else store, scratch, *order)
            outcome = _outcome(work, attempt, settings["team_folder"])
            reusable = work.tidy() and _left_clean(streams)
            attempt.close()
            channel.tell("end", reusable, outcome)
            if not reusable:
                threading.Event().wait()  # for the keeper, which kills all that is left


def _outcome(work: Work, attempt: Attempt, team_folder: str) -> Message:
    try:
        os.chdir(team_folder)
        try:
            output = work.perform(attempt, attempt.open())
        finally:
            if os.getpid() != attempt.pid:  # the function forked, and this is its child
                os._exit(_exit_status(sys.exception()))
        if not attempt.handoff:
            value = attempt.store.keep(output)
            summary = attempt.summary or _excerpt(attempt.store, value, output)
            return ("succeeded", value, attempt.written_files(), summary)
    except BaseException as error:
        if not attempt.handoff:
            return unsuccessful(error)
    return ("handed_off", *attempt.handoff)


def _excerpt(store: ArtifactFolder, value: Value, output: Any) -> str | None:
    """The summary of an output that is passed by reference, which the orchestrator does not read."""
    if "data" in value:
        return None
    if not isinstance(output, str):
        with (store.root / value["sha256"]).open("rb") as file:
            start = file.read(4 * MAX_SUMMARY_CHARS)
            file.seek(-4 * MAX_SUMMARY_CHARS, os.SEEK_END)
            output = (start + file.read()).decode(errors="ignore")
    return shorten(output, MAX_SUMMARY_CHARS)


def _exit_status(error: BaseException | None) -> int:
    code = error.code if isinstance(error, SystemExit) else error
    return code if isinstance(code, int) else int(code is not None)


def _left_clean(streams: tuple[Any, Any]) -> bool:
    signal.alarm(0)  # it would go off in another step
    try:
        for stream in streams:
            stream.flush()
    except (ValueError, OSError):
        return False
    return streams == (sys.stdout, sys.stderr) and threading.active_count() == 1 and not has_children()
