"""A runner's life: one attempt after another, for as long as each leaves the process clean."""

from __future__ import annotations

import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from waybill.agents.runner.attempt import Attempt
from waybill.agents.runner.editable import led_to_worktree
from waybill.agents.runner.outcomes import after_error, after_return
from waybill.agents.runner.processes import has_children
from waybill.agents.runner.scratch import Scratch
from waybill.agents.wire import Channel, Message


class Work(Protocol):
    """One kind of agent."""

    def perform(self, attempt: Attempt, data: Any) -> Any:
        """The output for this input."""

    def tidy(self) -> bool:
        """Called after each attempt. False if something of it is still running."""


def run_attempts(connection: socket.socket, work: Work, settings: dict[str, Any]) -> None:
    connection.setblocking(True)  # whatever default timeout the import set
    channel = Channel(connection)
    scratch = Scratch(settings["home"], settings["label"])
    streams = (sys.stdout, sys.stderr)
    with suppress(ConnectionError):
        while True:
            kind, *given = channel.receive()
            if kind == "stop":  # for the attempt that has just ended
                continue
            (place, *order), began = given, time.perf_counter()
            attempt = Attempt(channel, (settings["home"], place), scratch, *order)
            if repo := attempt.terms["repo"]:
                with _environment(repo["variables"]):
                    outcome = _outcome(work, attempt, repo["folder"])
            else:
                outcome = _outcome(work, attempt, settings["team_folder"])
            reusable = work.tidy() and _left_clean(streams, getattr(work, "pool_thread_name", None))
            attempt.close()
            channel.tell("end", reusable, outcome, time.perf_counter() - began)
            if not reusable:
                threading.Event().wait()  # for the keeper, which kills all that is left


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(led_to_worktree(before | variables))
    tempfile.tempdir = None  # it remembers TMPDIR
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
        tempfile.tempdir = None


def _outcome(work: Work, attempt: Attempt, folder: str) -> Message:
    try:
        os.chdir(folder)
        try:
            output = work.perform(attempt, attempt.open())
        finally:
            if os.getpid() != attempt.pid:  # the function forked, and this is its child
                os._exit(_exit_status(sys.exception()))
        return after_return(attempt, output)
    except BaseException as error:
        return after_error(attempt, error)


def _exit_status(error: BaseException | None) -> int:
    code = error.code if isinstance(error, SystemExit) else error
    return code if isinstance(code, int) else int(code is not None)


def _left_clean(streams: tuple[Any, Any], pool_thread_name: str | None) -> bool:
    signal.alarm(0)  # it would go off in another step
    try:
        for stream in streams:
            stream.flush()
    except (ValueError, OSError):
        return False
    # A work may name the threads of a library's pool, which stay idle and cannot be told to end.
    is_alone = threading.active_count() == 1 or sum(it.name != pool_thread_name for it in threading.enumerate()) == 1
    return streams == (sys.stdout, sys.stderr) and is_alone and not has_children()
