"""Inputs and outputs: small ones travel inline, large ones and files by SHA-256."""

from hashlib import sha256
from typing import Annotated, Any, BinaryIO, Protocol

from pydantic import AfterValidator, Field, SerializeAsAny
from typing_extensions import TypedDict

from waybill.contracts.compact import compact

Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]


def _inside_its_folder(name: str) -> str:
    if "\0" in name or any(part in ("", ".", "..") for part in name.split("/")):
        raise ValueError(f"{name!r} is not a relative path inside the step's folder")
    return name


FileName = Annotated[str, Field(max_length=1024), AfterValidator(_inside_its_folder)]


class Inline(TypedDict):
    """A JSON value, held in place."""

    data: Any


class Reference(TypedDict):
    """Bytes in the artifact store: a file, or a value as JSON."""

    sha256: Sha256
    size: Annotated[int, Field(ge=0)]


# Written as a plain dict: envelopes leave out their empty fields, and a null `data` is not one of those.
Value = Annotated[Inline | Reference, SerializeAsAny()]
Files = dict[FileName, Reference]


class Values(Protocol):
    """Turns values into data and back. Each call raises StepError for what is missing or cannot be stored."""

    def load(self, value: Value) -> Any: ...

    def open(self, sha256: str) -> BinaryIO: ...

    def keep(self, data: Any, *, by_reference: bool = False) -> Value: ...

    def mismatches(self, schema: dict[str, Any], value: Value) -> list[str]:
        """How the value departs from a JSON Schema."""


def digest(data: Any) -> str:
    return sha256(compact(data).encode()).hexdigest()


def value_hash(value: Value) -> str:
    """The same for a value whether it is inline or a reference."""
    return digest(value["data"]) if "data" in value else value["sha256"]  # type: ignore[typeddict-item]
