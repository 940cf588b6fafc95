"""One run of a command: feeding it, reading it and awaiting it, all on one thread."""

from __future__ import annotations

import os
import selectors
import subprocess
import time
from functools import partial
from typing import IO

from waybill.agents.runner import processes
from waybill.agents.runner.editable import led_to_worktree
from waybill.agents.runner.printed import LiveOutput, Log, Tail
from waybill.agents.runner.relay import Relay
from waybill.agents.wire import READ_BYTES, Stopped
from waybill.contracts.errors import StepError
from waybill.contracts.limits import COMMAND_GRACE_SECONDS, MAX_VALUE_BYTES


def _stop() -> None:
    raise Stopped


class Execution:
    _group: int

    def __init__(self, stdin: bytes, live: LiveOutput, *, keep_stdout: bool) -> None:
        self.stdout = bytearray()
        self.stderr_tail = Tail()
        self.both_tail = Tail()
        self.log = Log()
        self._live = live
        self._unsent = memoryview(stdin)
        self._keep_stdout = keep_stdout
        self._stop_at: float | None = None
        self._selector = selectors.PollSelector()
        self._status: int | None = None

    def run(self, command: list[str], environment: dict[str, str], relay: Relay, stop: int | None = None) -> int | None:
        """Its exit status, or None if one of its calls or `stop_within` ended it."""
        pipe = subprocess.PIPE
        with processes.child_signals() as signals:
            try:
                # In its own group, so that a script's `kill 0` spares the runner.
                child = subprocess.Popen(
                    command, 0, stdin=pipe, stdout=pipe, stderr=pipe, env=led_to_worktree(environment), process_group=0
                )
            except (OSError, ValueError) as error:
                raise StepError(f"{command[0]} cannot be started: {error}") from None
            assert child.stdin and child.stdout and child.stderr
            with child.stdin, child.stdout, child.stderr:
                os.set_blocking(child.stdin.fileno(), False)
                register = self._selector.register
                register(child.stdin, selectors.EVENT_WRITE, partial(self._feed, child.stdin))
                register(child.stdout, selectors.EVENT_READ, partial(self._read, child.stdout, is_stdout=True))
                register(child.stderr, selectors.EVENT_READ, partial(self._read, child.stderr, is_stdout=False))
                register(signals, selectors.EVENT_READ, partial(self._reap, signals, child))
                if stop is not None:
                    register(stop, selectors.EVENT_READ, _stop)
                relay.listen(self._selector)
                self._group = child.pid
                try:
                    while self._status is None and not relay.ended and not self._is_overdue():
                        self._serve(self._patience())
                        self._live.tell_if_due()
                    deadline = time.monotonic() + COMMAND_GRACE_SECONDS
                    while not (child.stdout.closed and child.stderr.closed) and not relay.ended:
                        left = deadline - time.monotonic()
                        self._serve(max(left, 0))
                        if left <= 0:
                            break
                finally:
                    processes.send(-child.pid)
        return None if relay.ended else self._status

    def signal(self, number: int) -> None:
        processes.send(-self._group, number)

    def stop_within(self, seconds: float) -> None:
        at = time.monotonic() + seconds
        self._stop_at = min(at, self._stop_at or at)

    def _is_overdue(self) -> bool:
        return self._stop_at is not None and self._stop_at <= time.monotonic()

    def _patience(self) -> float | None:
        times = [at for at in (self._stop_at, self._live.due_at) if at is not None]
        return max(min(times) - time.monotonic(), 0) if times else None

    def _serve(self, timeout: float | None) -> None:
        for key, _ in self._selector.select(timeout):
            key.data()

    def _reap(self, signals: int, child: subprocess.Popen[bytes]) -> None:
        """Adopted orphans too: a script may be waiting for its daemon's pid to go."""
        os.read(signals, READ_BYTES)
        if (status := processes.reap().get(child.pid)) is not None:
            self._status = child.returncode = status

    def _feed(self, stdin: IO[bytes]) -> None:
        try:
            self._unsent = self._unsent[stdin.write(self._unsent[:READ_BYTES]) or 0 :]
        except BrokenPipeError:
            self._unsent = self._unsent[:0]  # a command need not read its input
        if not self._unsent:
            self._close(stdin)

    def _read(self, stream: IO[bytes], *, is_stdout: bool) -> None:
        if data := stream.read(READ_BYTES):
            self._hear(data, is_stdout=is_stdout)
        else:
            self._close(stream)

    def _hear(self, data: bytes, *, is_stdout: bool) -> None:
        self.both_tail.add(data)
        self.log.add(data)
        self._live.add(data)
        if not is_stdout:
            self.stderr_tail.add(data)
        elif self._keep_stdout:
            self.stdout += data
            if len(self.stdout) > MAX_VALUE_BYTES:
                raise StepError(f"the command printed more than {MAX_VALUE_BYTES} bytes; write large results to out/")

    def _close(self, stream: IO[bytes]) -> None:
        self._selector.unregister(stream)
        stream.close()
