"""How the worker and its processes talk: one JSON array a line, whose first item names the message.

worker → runner   run {step}; the answer to a call; stop (to one that has told its output)
runner → worker   call {call}; usage {amounts}; progress TEXT; transfer SECONDS; output TAIL; record NAME {file};
                  span NAME SECONDS {attributes} ERROR; end REUSABLE OUTCOME SECONDS
worker → keeper   kill PID
keeper → worker   ready; refused WHY; lost STATUS (all of the fork server); started NUMBER PID; ended PID STATUS
"""

import socket
import threading
from collections.abc import Sequence
from typing import Any, Protocol

from pydantic_core import from_json, to_json

from waybill.contracts.errors import StepError

Message = Sequence[Any]
READ_BYTES = 64 * 1024


class Stopped(StepError):
    """The worker has ended the attempt, and waits a moment for its records."""


def pack(message: Message) -> bytes:
    return to_json(message) + b"\n"


class Decoder:
    """Bytes in, whole messages out."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []

    def feed(self, data: bytes) -> list[Message]:
        *lines, rest = data.split(b"\n")
        if lines and self._unfinished:
            lines[0] = b"".join([*self._unfinished, lines[0]])
            self._unfinished.clear()
        if rest:
            self._unfinished.append(rest)
        return list(map(from_json, lines))


class Link(Protocol):
    """The way from a `ctx` to its attempt."""

    def tell(self, *message: Any) -> None: ...

    def ask(self, *message: Any) -> Any: ...


class Channel:
    """A blocking link for any number of threads. One question is open at a time, so answers need no ids."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._decoder = Decoder()
        self._sending = threading.Lock()
        self._asking = threading.Lock()

    def tell(self, *message: Any) -> None:
        with self._sending:
            self._connection.sendall(pack(message))

    def ask(self, *message: Any) -> Any:
        with self._asking:
            self.tell(*message)
            kind, *answer = self.receive()
            if kind == "stop":
                raise Stopped
            return answer[0]

    def fileno(self) -> int:
        return self._connection.fileno()

    def close(self) -> None:
        self._connection.close()

    def receive(self) -> Message:
        while data := self._connection.recv(READ_BYTES):
            if messages := self._decoder.feed(data):
                return messages[-1]  # only a `stop` can follow another
        raise ConnectionError("the attempt has ended")
