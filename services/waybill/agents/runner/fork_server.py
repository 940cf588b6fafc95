"""Loads an agent once, then forks a runner for each socket that the worker sends."""

import gc
import io
import os
import selectors
import socket
import sys
import traceback
from contextlib import suppress
from typing import Any, NoReturn

from waybill.agents.runner import processes
from waybill.agents.runner.failures import describe
from waybill.agents.runner.hiding import hide_variables
from waybill.agents.runner.loop import Work, run_attempts
from waybill.agents.wire import READ_BYTES, pack


def serve(settings: dict[str, Any], reports: int) -> NoReturn:
    try:
        forks = socket.socket(fileno=settings["forks"])
        forks.set_inheritable(False)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(line_buffering=True, errors="backslashreplace")
        hide_variables(settings["hidden"], settings["credentials"])
        work = _load(settings, reports)
        if work and (connection := _fork_runners(forks, reports)):
            run_attempts(connection, work, settings)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _load(settings: dict[str, Any], reports: int) -> Work | None:
    server = os.getpid()
    processes.adopt_orphans()  # a daemon that the import starts lives as long as this process
    try:
        work = _work(settings)
        report = ["ready"]
    except BaseException as error:
        work = None
        what = settings.get("python") or settings.get("model", "its runner")
        report = ["refused", f"cannot load {what}: {describe(error)}"]
    if os.getpid() != server:  # the import forked
        return None
    processes.adopt_orphans(False)
    with suppress(Exception):
        sys.stdout.flush()  # or each runner would print it again
    gc.freeze()  # collections in runners then leave the shared pages alone
    with open(reports, "wb", closefd=False) as pipe:
        pipe.write(pack(report))
    return work


def _work(settings: dict[str, Any]) -> Work:
    if "python" in settings:
        from waybill.agents.runner.function import PythonWork

        return PythonWork(settings["python"], settings["team_folder"])
    if "cli" in settings:
        from waybill.agents.coding.work import CodingWork

        return CodingWork(settings["cli"], settings["program"], settings["env"])
    if "a2a" in settings:
        from waybill.agents.a2a.work import A2aWork

        return A2aWork(settings["a2a"], settings["token_env"], settings["output"])
    if "interactive" in settings:
        from waybill.agents.runner.interactive import InteractiveWork

        return InteractiveWork(settings["home"])
    if "model" in settings:
        from waybill.agents.model.work import ModelWork

        return ModelWork(settings)
    from waybill.agents.runner.command import CommandWork

    return CommandWork(settings["command"], settings["output"], settings["env"], settings["team_folder"])


def _fork_runners(forks: socket.socket, reports: int) -> socket.socket | None:
    """Returns in each new runner, with its connection; and in the server, with None, when the worker has gone."""
    # Not epoll, whose registrations a runner would share.
    with forks, processes.child_signals() as signals, selectors.PollSelector() as selector:
        selector.register(forks, selectors.EVENT_READ)
        selector.register(signals, selectors.EVENT_READ)
        while True:
            for key, _ in selector.select():
                if key.fd == signals:
                    os.read(signals, READ_BYTES)
                    for pid, status in processes.reap().items():
                        os.write(reports, pack(["ended", pid, status]))
                    continue
                number, descriptors, _, _ = socket.recv_fds(forks, 8, 1)
                if not descriptors:
                    return None
                if _fork():
                    os.setsid()
                    processes.adopt_orphans()
                    os.write(reports, pack(["started", int.from_bytes(number), os.getpid()]))
                    os.close(reports)
                    os.set_inheritable(descriptors[0], False)
                    return socket.socket(fileno=descriptors[0])
                os.close(descriptors[0])


def _fork() -> bool:
    """True in the child. A failure reaches the worker as a closed connection."""
    try:
        return os.fork() == 0
    except OSError:
        return False
