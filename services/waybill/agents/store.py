"""Values, as an agent's process loads and keeps them."""

from __future__ import annotations

from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from waybill.contracts.limits import MAX_INLINE_BYTES
from waybill.core.encoding import encode

if TYPE_CHECKING:
    from waybill.artifacts.folder import ArtifactFolder
    from waybill.contracts.values import Value


class Store:
    """Imports the artifact folder, and pydantic with it, only for the first file or large value."""

    def __init__(self, home: Path) -> None:
        self.home = home

    @cached_property
    def artifacts(self) -> ArtifactFolder:
        from waybill.artifacts.folder import ArtifactFolder

        return ArtifactFolder(self.home / "artifacts")

    def load(self, value: Value) -> Any:
        return value["data"] if "data" in value else self.artifacts.load(value)  # type: ignore[typeddict-item]

    def keep(self, data: Any) -> Value:
        encoded = encode(data)
        return self.artifacts.put(BytesIO(encoded)) if len(encoded) > MAX_INLINE_BYTES else {"data": from_json(encoded)}
