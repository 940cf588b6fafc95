"""Large values and files in a folder, named by their SHA-256. Calls block, so services make them in a thread."""

from __future__ import annotations

import hashlib
import io
import os
import secrets
import shutil
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from pydantic_core import from_json

from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_INLINE_BYTES
from waybill.core.encoding import encode

if TYPE_CHECKING:  # an agent's process needs no pydantic
    from waybill.contracts.values import Reference, Value


class MissingArtifact(StepError):
    pass


@lru_cache(maxsize=16)
def is_at(path: str, mark: str) -> bool:
    """Whether the folder with this mark can be read and written at this path."""
    with suppress(OSError, ValueError):
        return Path(path, ".mark").read_text() == mark and os.access(path, os.W_OK)
    return False


class ArtifactFolder:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()

    def mark(self) -> str | None:
        """The same for all who share the folder, whatever its path. None if it cannot be told."""
        file = self.root / ".mark"
        with suppress(OSError):
            self.root.mkdir(exist_ok=True)
            with suppress(FileExistsError), file.open("x") as new:
                new.write(secrets.token_hex(8))
            return file.read_text() or None
        return None

    def put(self, source: BinaryIO) -> Reference:
        """Returns once the bytes are on disk, so that a receipt never names what a crash could lose."""
        self.root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.root, prefix=".incoming-") as scratch:
            incoming = Path(scratch, "data")
            with incoming.open("w+b") as file:
                shutil.copyfileobj(source, file)
                size = file.tell()
                file.seek(0)
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
                os.fsync(file.fileno())
            incoming.replace(self.root / sha256)
        folder = os.open(self.root, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        return {"sha256": sha256, "size": size}

    def open(self, sha256: str) -> BinaryIO:
        """The artifact, checked against its name."""
        try:
            file = (self.root / sha256).open("rb")
        except FileNotFoundError:
            raise MissingArtifact(
                f"artifact {sha256} is not in {self.root}; the orchestrator and all workers must share that folder"
            ) from None
        if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
            file.close()
            raise MissingArtifact(f"artifact {sha256} in {self.root} is damaged: its content has another hash")
        file.seek(0)
        return file

    def copy_to(self, sha256: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.open(sha256) as source, target.open("wb") as file:
            shutil.copyfileobj(source, file)

    def load(self, value: Value) -> Any:
        if "data" in value:
            return value["data"]  # type: ignore[typeddict-item]
        with self.open(value["sha256"]) as file:
            try:
                return from_json(file.read(), allow_inf_nan=False)
            except ValueError as error:
                raise StepError(f"artifact {value['sha256']} is not a JSON value: {error}") from None

    def keep(self, data: Any, *, by_reference: bool = False) -> Value:
        encoded = encode(data)
        if by_reference or len(encoded) > MAX_INLINE_BYTES:
            return self.put(io.BytesIO(encoded))
        return {"data": from_json(encoded)}
