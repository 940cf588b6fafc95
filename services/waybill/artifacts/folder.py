"""Artifacts in a folder, named by their SHA-256. A file's modification time is its last use."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self

from waybill.artifacts.base import SIGNATURES, ArtifactStore, Stored, absent, chunks_of, damaged, fill

if TYPE_CHECKING:  # an agent's process needs no pydantic
    from waybill.contracts.values import Reference

_INCOMING = ".incoming-"


class ArtifactFolder(ArtifactStore):
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()

    def __str__(self) -> str:
        return f"{self.root}/"

    def of_project(self, project: str) -> Self:
        return type(self)(self.root / project)

    def sign(self, name: str) -> None:
        (self.root / SIGNATURES).mkdir(parents=True, exist_ok=True)
        (self.root / SIGNATURES / name).touch()

    def signatures(self) -> set[str]:
        return {path.name for path in self.root.glob(f"{SIGNATURES}/[!.]*")}

    def put(self, source: BinaryIO) -> Reference:
        self.root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.root, prefix=_INCOMING) as scratch:
            incoming = Path(scratch, "data")
            with incoming.open("w+b") as file:
                reference = fill(file, chunks_of(source))
                os.fsync(file.fileno())
            with self._locked(fcntl.LOCK_SH):
                incoming.replace(self.root / reference["sha256"])
        folder = os.open(self.root, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        return reference

    def open(self, sha256: str) -> BinaryIO:
        file = self._unchecked(sha256)
        if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
            file.close()
            raise damaged(sha256, self.root)
        file.seek(0)
        return file

    def touch(self, sha256: str) -> int | None:
        with suppress(FileNotFoundError), self._locked(fcntl.LOCK_SH):
            os.utime(self.root / sha256)
            return (self.root / sha256).stat().st_size
        return None

    def listing(self) -> Iterator[Stored]:
        for path in self.root.glob("[0-9a-f]" * 64):
            with suppress(FileNotFoundError):
                about = path.stat()
                yield Stored(path.name, about.st_size, about.st_mtime)

    def chunks(self, sha256: str) -> Iterator[bytes]:
        with self._unchecked(sha256) as file:
            yield from chunks_of(file)

    def remove(self, sha256: str, unused_since: float) -> bool:
        with suppress(FileNotFoundError), self._locked(fcntl.LOCK_EX):
            if (self.root / sha256).stat().st_mtime < unused_since:
                (self.root / sha256).unlink()
                return True
        return False

    def remove_leftovers(self, before: float) -> None:
        for scratch in self.root.glob(f"{_INCOMING}*"):
            with suppress(FileNotFoundError):
                if max(path.stat().st_mtime for path in (scratch, *scratch.iterdir())) < before:
                    shutil.rmtree(scratch)

    def _unchecked(self, sha256: str) -> BufferedReader:
        try:
            return (self.root / sha256).open("rb")
        except FileNotFoundError:
            raise absent(sha256, self.root) from None

    @contextmanager
    def _locked(self, how: int) -> Iterator[None]:
        """Keeps a use from falling between a removal's look at the time and its unlink."""
        with (self.root / ".lock").open("a+") as lock:
            fcntl.flock(lock, how)
            yield
