"""One attempt, inside its runner: what all its threads, tasks and `waybill step` processes share."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from waybill.agents.errors import Transient
from waybill.agents.runner.files import collect_files, place_files
from waybill.agents.runner.hiding import hidden, hidden_file
from waybill.agents.wire import Channel
from waybill.artifacts.base import AttemptClosed
from waybill.artifacts.remote import artifacts_at
from waybill.contracts.errors import StepError

if TYPE_CHECKING:
    from waybill.agents.runner.scratch import Scratch
    from waybill.agents.terms import Terms
    from waybill.agents.wire import Link
    from waybill.contracts.values import Files, Value


class Attempt:
    """A `Link`. It answers what it can, and passes the rest to the worker."""

    def __init__(
        self,
        worker: Link,
        where: tuple[str, Iterable[Any]],
        scratch: Scratch,
        identity: tuple[str, str, int, int],
        terms: Terms,
        value: Value,
        files: Files,
        purpose: str,
        function: str | None,
    ) -> None:
        self.store = artifacts_at(*where, worker)
        self._where = where
        self.scratch = scratch
        self.identity = identity
        self.terms = terms
        self.purpose = purpose
        self.function = function
        self.pid = os.getpid()
        self.summary: str | None = None
        self.handoff: tuple[str, Value | None] | None = None
        self.pause: Transient | None = None
        self._worker = worker
        self._value = value
        self._files = files
        self._lock = threading.Lock()
        self._held: set[str] = set()
        self._counts: dict[str, int] = {}
        self._folder: Path | None = None
        self._cleanup: ExitStack | None = None
        self._closed = False

    def open(self) -> Any:
        """Places the step's files, and returns its input."""
        if self._files:
            place_files(self._files, self.folder(), self.store)
        return self.store.load(self._value)

    @property
    def has_folder(self) -> bool:
        return self._folder is not None

    def folder(self) -> Path:
        with self._lock:
            if self._folder is None:
                self._cleanup = ExitStack()
                self._folder = self._cleanup.enter_context(self.scratch.step_folder())
            return self._folder

    def work_folder(self) -> Path:
        """The step's worktree, or else its own folder."""
        return Path(repo["folder"]) if (repo := self.terms["repo"]) else self.folder()

    def variables(self) -> dict[str, str]:
        """What its worktree adds to the environment: a temp folder and a port of its own."""
        return repo["variables"] if (repo := self.terms["repo"]) else {}

    def stop_signal(self) -> int | None:
        """A descriptor that becomes readable when the worker stops the attempt, or is gone."""
        return self._worker.fileno() if isinstance(self._worker, Channel) else None

    def record(self, name: str, file: BinaryIO) -> None:
        """Keeps it under this name, however the attempt ends. It is none of the step's files."""
        is_data = name == "history"  # a later attempt goes on from it
        with suppress(AttemptClosed):  # on a fleet, one that was revoked can store nothing
            self.tell("record", name, self.store.put(file if is_data else hidden_file(file)))

    def written_files(self) -> Files:
        return collect_files(self._folder / "out", self.store) if self._folder else {}

    def close(self) -> None:
        self._closed = True
        if self._cleanup:
            self._cleanup.close()

    def tell(self, *message: Any) -> None:
        self._check()
        match message:
            case "summary", text:
                self.summary = hidden(text)
            case "progress", text:
                self._worker.tell("progress", hidden(text))
            case "handoff", agent, value:
                self.handoff = self.handoff or (agent, value)
            case "pause", text, seconds:
                self.pause = self.pause or Transient(text, retry_after=seconds)
            case "release", name:
                self._held.discard(name)
            case _:
                self._worker.tell(*message)

    def ask(self, *message: Any) -> Any:
        self._check()
        match message:
            case ("folder",):
                return str(self.folder())
            case ("identity",):
                return self.identity, self.terms, self._where
            case "hold", name:
                with self._lock:
                    free = name not in self._held
                    self._held.add(name)
                    return free
            case "count", digest:
                with self._lock:
                    self._counts[digest] = self._counts.get(digest, 0) + 1
                    return self._counts[digest]
        return self._worker.ask(*message)

    def _check(self) -> None:
        if self._closed:
            raise StepError(f"this ctx belongs to an attempt of step {self.identity[1]!r} that has ended")
        if os.getpid() != self.pid:
            raise StepError("ctx works in the function's own process and its threads, not in a forked process")
