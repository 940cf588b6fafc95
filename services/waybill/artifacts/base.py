"""What every store of artifacts offers. Calls block, so services make them in a thread."""

from __future__ import annotations

import hashlib
import io
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Self

from pydantic_core import from_json

from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_INLINE_BYTES
from waybill.core.encoding import encode

if TYPE_CHECKING:  # an agent's process needs no pydantic
    from waybill.contracts.values import Reference, Value

ARTIFACTS_PATH = "/v1/artifacts"
CLOSED_RULE = "open_attempt"  # named by the refusal of a true token whose attempt has closed
CHUNK_BYTES = 1024**2
SIGNATURES = ".fleets"  # no project has this name


class MissingArtifact(StepError):
    pass


class AttemptClosed(StepError):
    """Its token has died with it."""


class Artifacts(ABC):
    """As an attempt sees them."""

    @abstractmethod
    def put(self, source: BinaryIO) -> Reference:
        """Returns once the bytes are durable, so that a receipt never names what a crash could lose."""

    @abstractmethod
    def open(self, sha256: str) -> BinaryIO:
        """The artifact, checked against its name. Raises MissingArtifact."""

    def copy_to(self, sha256: str, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.open(sha256) as source, target.open("wb") as file:
            shutil.copyfileobj(source, file)

    def mismatches(self, schema: dict[str, Any], value: Value) -> list[str]:
        from waybill.schema_process import bounded_findings

        return bounded_findings(schema, self.load(value))

    def load(self, value: Value) -> Any:
        if "data" in value:
            return value["data"]  # type: ignore[typeddict-item]
        with self.open(value["sha256"]) as file:
            try:
                return from_json(file.read(), allow_inf_nan=False)
            except ValueError as error:
                raise StepError(f"artifact {value['sha256']} is not a JSON value: {error}") from None

    def keep(self, data: Any, *, by_reference: bool = False) -> Value:
        return self.keep_json(encode(data), by_reference=by_reference)

    def keep_json(self, encoded: bytes, *, by_reference: bool = False) -> Value:
        if by_reference or len(encoded) > MAX_INLINE_BYTES:
            return self.put(io.BytesIO(encoded))
        return {"data": from_json(encoded)}


class Stored(NamedTuple):
    sha256: str
    size: int
    used_at: float  # it may have been used since; `remove` looks again


class ArtifactStore(Artifacts):
    """As the orchestrator sees them. Each call raises Unavailable while the store cannot be reached."""

    @abstractmethod
    def of_project(self, project: str) -> Self:
        """A store within this one, which shares nothing with another project's."""

    @abstractmethod
    def sign(self, name: str) -> None:
        """Notes that a fleet keeps its artifacts here, so that no other ledger takes them for its own leftovers."""

    @abstractmethod
    def signatures(self) -> set[str]: ...

    @abstractmethod
    def touch(self, sha256: str) -> int | None:
        """Its size, or None if it is absent. Like `put`, it counts as a use."""

    @abstractmethod
    def listing(self) -> Iterator[Stored]: ...

    @abstractmethod
    def chunks(self, sha256: str) -> Iterator[bytes]:
        """Its bytes, unchecked. Raises MissingArtifact."""

    @abstractmethod
    def remove(self, sha256: str, unused_since: float) -> bool:
        """Unless it has been used since then. What a `put` or `touch` at the same moment reports as there, stays."""

    @abstractmethod
    def remove_leftovers(self, before: float) -> None:
        """What processes left that died while they wrote or removed."""


def chunks_of(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK_BYTES), b"")


def fill(file: BinaryIO, chunks: Iterable[bytes]) -> Reference:
    """Replaces the file's content, and leaves it ready to be read."""
    digest = hashlib.sha256()
    file.seek(0)
    for chunk in chunks:
        digest.update(chunk)
        file.write(chunk)
    size = file.truncate()
    file.seek(0)
    return {"sha256": digest.hexdigest(), "size": size}


def absent(sha256: str, where: object) -> MissingArtifact:
    return MissingArtifact(f"artifact {sha256} is not in {where}")


def damaged(sha256: str, where: object) -> MissingArtifact:
    return MissingArtifact(f"artifact {sha256} in {where} is damaged: its content has another hash")
