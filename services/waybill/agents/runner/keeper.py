"""Stands between the worker and a fork server, and sees to it that no process or folder outlives its use."""

import json
import os
import selectors
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import Any

from waybill.agents.runner import processes
from waybill.agents.runner.scratch import Scratch
from waybill.agents.wire import READ_BYTES, Decoder, Message, pack

_PATIENCE_SECONDS = 2.0  # for the fork server to report a death
_POLL_SECONDS = 0.1


def main() -> None:
    settings = json.loads(sys.argv.pop())
    if settings["hidden"]:  # any other stays open to a debugger
        processes.keep_private()
    lifeline = socket.socket(fileno=settings["lifeline"])
    news, reports = os.pipe()
    processes.adopt_orphans()
    if (server := os.fork()) == 0:
        lifeline.close()
        os.close(news)
        os.setsid()
        processes.die_with_parent()
        from waybill.agents.runner.fork_server import serve

        serve(settings, reports)
    os.close(reports)
    os.close(settings["forks"])
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # it must outlive a worker that drains
    keeper = Keeper(settings, lifeline, news, server)
    try:
        with suppress(ConnectionError):
            keeper.watch()
    finally:
        keeper.end_all()
    os._exit(0)


class Keeper:
    def __init__(self, settings: dict[str, Any], lifeline: socket.socket, news: int, server: int) -> None:
        self._scratch = Scratch(settings["home"], settings["label"])
        self._lifeline = lifeline
        self._news = news
        self._news_decoder = Decoder()
        self._server: int | None = server
        self._runners: set[int] = set()
        self._killed_at: dict[int, float] = {}
        os.set_blocking(news, False)

    def watch(self) -> None:
        """Until the worker closes the lifeline, or dies."""
        orders = Decoder()
        self._scratch.remove_abandoned_soon()
        with processes.child_signals() as signals, selectors.DefaultSelector() as selector:
            for source in (self._lifeline, self._news, signals):
                selector.register(source, selectors.EVENT_READ)
            while True:
                ended = processes.reap(kill_if_stopped=self._server)
                # Read after reaping, so that nothing a dead process said is missed.
                if not self._read_news(ended) and self._news in selector.get_map():
                    selector.unregister(self._news)
                self._bury(ended)
                self._mind_the_server()
                for key, _ in selector.select(_POLL_SECONDS if self._killed_at or not self._server else None):
                    if key.fd == signals:
                        os.read(signals, READ_BYTES)
                    elif key.fileobj is self._lifeline:
                        if not (data := self._lifeline.recv(READ_BYTES)):
                            return
                        for _, pid in orders.feed(data):
                            self._kill(pid)

    def end_all(self) -> None:
        # The server first: its runners are then this process's children.
        leaders = [*([self._server] if self._server else []), *self._runners]
        for pid in leaders:
            processes.kill_session(pid)
            processes.send(pid)  # a server that has only just been forked leads no session yet
        for pid in leaders:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)
        if processes.has_children():
            processes.kill_children()
        self._scratch.remove()

    def _tell(self, message: Message) -> None:
        self._lifeline.sendall(pack(message))

    def _kill(self, pid: int) -> None:
        if pid in self._runners:
            processes.kill_session(pid)
            self._killed_at.setdefault(pid, time.monotonic())

    def _read_news(self, ended: dict[int, int]) -> bool:
        """Passes on what the server and new runners say. False once nobody is left to say more."""
        try:
            while data := os.read(self._news, READ_BYTES):
                for message in self._news_decoder.feed(data):
                    if message[0] == "ended":
                        ended[message[1]] = message[2]
                        continue
                    if message[0] == "started":
                        self._runners.add(message[2])
                    self._tell(message)
        except BlockingIOError:
            return True
        return False

    def _bury(self, ended: dict[int, int]) -> None:
        """A runner has ended, for the worker, only when all that it started is gone too."""
        if self._server in ended:
            self._tell(["lost", ended[self._server]])
            self._server = None
        dead: dict[int, int | None] = {pid: status for pid, status in ended.items() if pid in self._runners}
        if not self._server:  # it may have taken a status with it
            dead |= {pid: None for pid in self._runners - dead.keys() if not processes.send(pid, 0)}
        if not dead:
            return
        for pid in dead:
            self._runners.remove(pid)
            self._killed_at.pop(pid, None)
            processes.kill_session(pid)
        processes.kill_children(spare=[self._server, *self._runners])
        for pid, status in dead.items():
            self._scratch.remove(pid)
            self._tell(["ended", pid, status])

    def _mind_the_server(self) -> None:
        """A thread that the import started can jam it. Once it is dead, its runners report to this process."""
        if self._server and self._killed_at and time.monotonic() - min(self._killed_at.values()) > _PATIENCE_SECONDS:
            processes.send(self._server)
