"""How the worker and its processes talk: one JSON array a line, whose first item names the message.

worker → runner   run {step}; the answer to a call
runner → worker   call {call}; usage {amounts}; progress TEXT; end REUSABLE OUTCOME
worker → keeper   kill PID
keeper → worker   ready; refused WHY; lost STATUS (all of the fork server); started NUMBER PID; ended PID STATUS
"""

import json
import socket
from _thread import allocate_lock
from collections.abc import Sequence
from typing import Any, Protocol

Message = Sequence[Any]
READ_BYTES = 64 * 1024

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_decode = json.JSONDecoder().raw_decode


def pack(message: Message) -> bytes:
    return f"{_encode(message)}\n".encode()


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
        return [_decode(line.decode())[0] for line in lines]


class Link(Protocol):
    """The way from a `ctx` to its attempt."""

    def tell(self, *message: Any) -> None: ...

    def ask(self, *message: Any) -> Any: ...


class Channel:
    """A blocking link for any number of threads. One question is open at a time, so answers need no ids."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._decoder = Decoder()
        self._sending = allocate_lock()
        self._asking = allocate_lock()

    def tell(self, *message: Any) -> None:
        with self._sending:
            self._connection.sendall(pack(message))

    def ask(self, *message: Any) -> Any:
        with self._asking:
            self.tell(*message)
            return self.receive()[1]

    def receive(self) -> Message:
        while data := self._connection.recv(READ_BYTES):
            if messages := self._decoder.feed(data):
                return messages[0]
        raise ConnectionError("the attempt has ended")
