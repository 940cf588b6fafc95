"""What a process prints, bounded three ways: a tail for errors, a log to keep, and a live view."""

import io
import time
from collections import deque

from waybill.agents.runner.hiding import hidden_bytes, longest_hidden
from waybill.agents.wire import Link
from waybill.contracts.limits import LIVE_OUTPUT_SECONDS, MAX_ERROR_CHARS, MAX_LIVE_OUTPUT_BYTES, MAX_LOG_BYTES


class Tail:
    def __init__(self, size: int = MAX_ERROR_CHARS - 500) -> None:  # the rest is for the words before it
        self._size = size
        self._kept = size + longest_hidden()
        self._data = b""

    def add(self, data: bytes) -> None:
        self._data = (self._data + data)[-self._kept :]

    def text(self) -> str:
        data = hidden_bytes(self._data)
        if len(self._data) == self._kept:  # it may begin inside a hidden value
            data = data[self._kept - self._size :]
        return data[-self._size :].decode(errors="replace").strip()


class Log:
    """Past its limit it keeps both ends, since the cause of a failure is as often first as last."""

    def __init__(self) -> None:
        self._start = bytearray()
        self._end: deque[bytes] = deque()
        self._end_size = 0
        self._left_out = 0

    def add(self, data: bytes) -> None:
        if len(self._start) < MAX_LOG_BYTES // 2:
            self._start += data
            return
        self._end.append(data)
        self._end_size += len(data)
        while self._end_size > MAX_LOG_BYTES // 2:
            dropped = len(self._end.popleft())
            self._end_size -= dropped
            self._left_out += dropped

    def file(self) -> io.BytesIO:
        gap = f"\n[{self._left_out} bytes are left out]\n".encode() if self._left_out else b""
        return io.BytesIO(b"".join([self._start, gap, *self._end]))


class LiveOutput:
    """Tells the worker the latest lines, now and then. A quick step has ended before the first time."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._tail = Tail(MAX_LIVE_OUTPUT_BYTES)
        self.due_at: float | None = None

    def add(self, data: bytes) -> None:
        self._tail.add(data)
        if self.due_at is None:
            self.due_at = time.monotonic() + LIVE_OUTPUT_SECONDS

    def tell_if_due(self) -> None:
        if self.due_at is not None and self.due_at <= time.monotonic():
            self.tell()

    def tell(self) -> None:
        self.due_at = None
        self._link.tell("output", self._tail.text())
