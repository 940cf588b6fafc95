"""The socket on which a command's `waybill step` calls reach its attempt."""

from __future__ import annotations

import selectors
import socket
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from waybill.agents.wire import READ_BYTES, Channel, Decoder, pack

if TYPE_CHECKING:
    from waybill.agents.runner.attempt import Attempt

SOCKET_VARIABLE = "WAYBILL_STEP_SOCKET"
_QUESTIONS = ("call", "count", "folder", "hold", "identity")


def connect(path: Path) -> Channel:
    connection = socket.socket(socket.AF_UNIX)
    with chdir(path.parent):  # a socket's whole address must fit in about 100 bytes
        connection.connect(path.name)
    return Channel(connection)


class Relay:
    _selector: selectors.BaseSelector

    def __init__(self, attempt: Attempt, private_folder: Path) -> None:
        self.path = private_folder / "socket"
        self._attempt = attempt
        self._listener = socket.socket(socket.AF_UNIX)
        self._holds: dict[socket.socket, set[str]] = {}
        with chdir(private_folder):
            self._listener.bind(self.path.name)
        self._listener.listen()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for connection in (self._listener, *self._holds):
            connection.close()

    @property
    def ended(self) -> bool:
        """The command has handed the step off, or asked for a pause."""
        return self._attempt.handoff is not None or self._attempt.pause is not None

    def listen(self, selector: selectors.BaseSelector) -> None:
        """The selector's owner calls the data of each key that is ready."""
        self._selector = selector
        selector.register(self._listener, selectors.EVENT_READ, self._accept)

    def _accept(self) -> None:
        client, _ = self._listener.accept()
        self._holds[client] = set()
        self._selector.register(client, selectors.EVENT_READ, partial(self._serve, client, Decoder()))

    def _serve(self, client: socket.socket, decoder: Decoder) -> None:
        with suppress(ConnectionError):
            if data := client.recv(READ_BYTES):
                for kind, *details in decoder.feed(data):
                    if kind not in _QUESTIONS:
                        self._attempt.tell(kind, *details)
                        if kind == "release":
                            self._holds[client].discard(details[0])
                        continue
                    answer = self._attempt.ask(kind, *details)
                    if kind == "hold" and answer:
                        self._holds[client].add(details[0])
                    client.sendall(pack(["answer", answer]))
                return
        for name in self._holds.pop(client):  # it was killed in mid-effect
            self._attempt.tell("release", name)
        self._selector.unregister(client)
        client.close()
