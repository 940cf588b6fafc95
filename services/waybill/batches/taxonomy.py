"""The labels that a job may give, and what becomes of an earlier version's."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal
from unicodedata import normalize

from pydantic import Field

from waybill.contracts.errors import Problem, nearest
from waybill.contracts.fields import Document

SEPARATOR = ";"  # between the labels of one cell
_LABEL_CHARS = 200


def fold(name: str) -> str:
    """Without its case, and with `é` spelt one way: macOS often writes it as two characters."""
    return normalize("NFC", name.casefold())


class Taxonomy(Document):
    name: str = Field(min_length=1, description="Answers pass only between versions of the same name")
    version: int = Field(ge=1)
    kind: Literal["single", "multiple", "hierarchical"] = "single"
    labels: list[str] | dict[str, str | None] = Field(min_length=1, description="Names, or names with descriptions")
    migrate: dict[int, dict[str, str | None]] = Field(
        default={}, description="For a version: what its labels became in the next. Null is asked again"
    )

    @cached_property
    def allowed(self) -> dict[str, str]:
        """The labels that an answer may have, by their folded spelling. In a hierarchy, those are the leaves."""
        parents = set()
        if self.kind == "hierarchical":
            parents = {label[:at] for label in self.labels for at, mark in enumerate(label) if mark == "/"}
        return {fold(label): label for label in self.labels if label not in parents}

    def for_agents(self) -> dict[str, Any]:
        labels = self.labels if isinstance(self.labels, dict) else dict.fromkeys(self.labels)
        return {"name": self.name, "version": self.version, "kind": self.kind, "labels": labels}

    def checked(self, labels: Sequence[str]) -> list[str]:
        """Sorted, and spelt as the taxonomy spells them. Raises ValueError."""
        found = set()
        for label in labels:
            folded = fold(label.strip())
            if folded not in self.allowed:
                shown = label[:_LABEL_CHARS]
                below = [leaf for key, leaf in self.allowed.items() if key.startswith(f"{folded}/")]
                if below and self.kind == "hierarchical":
                    raise ValueError(f"{shown!r} is not a leaf; choose one below it, such as {below[0]!r}")
                raise ValueError(f"{shown!r} is not in the taxonomy{nearest(shown, self.allowed.values())}")
            found.add(self.allowed[folded])
        if len(found) > 1 and self.kind != "multiple":
            raise ValueError(f"it has {len(found)} labels, and the taxonomy allows one")
        return sorted(found)

    def carried(self, labels: Sequence[str], version: int) -> list[str] | None:
        """An earlier version's labels in this one; None unless every one of them survives."""
        current: list[str | None] = list(labels)
        for since in sorted(since for since in self.migrate if since >= version):
            current = [label and self._renamed(label, self.migrate[since]) for label in current]
        kept = [label for label in current if label]
        try:
            return self.checked(kept) if len(kept) == len(current) else None
        except ValueError:
            return None

    def _renamed(self, label: str, renames: dict[str, str | None]) -> str | None:
        """In a hierarchy, a label moves with its nearest renamed ancestor."""
        parts = label.split("/") if self.kind == "hierarchical" else [label]
        for depth in range(len(parts), 0, -1):
            if (old := "/".join(parts[:depth])) in renames:
                return (new := renames[old]) and "/".join([new, *parts[depth:]])
        return label

    def problems(self) -> Iterator[Problem]:
        seen = set()
        for place, label in enumerate(self.labels):
            at = ("taxonomy", "labels", label if isinstance(self.labels, dict) else place)
            parts = label.split("/") if self.kind == "hierarchical" else [label]
            if len(label) > _LABEL_CHARS or not all(part and part == part.strip() for part in parts):
                yield Problem(at, f"a label has 1 to {_LABEL_CHARS} characters, and no space at an end or beside a '/'")
            elif len(self.labels) == 1 and re.search(r"[;|\uff0c\u3001\uff1b]", label):
                yield Problem(at, f"{label!r} is read as one label; part labels with commas, as in [a, b]")
            elif self.kind == "multiple" and SEPARATOR in label:
                yield Problem(at, f"a label may not hold {SEPARATOR!r}, which parts the labels of one cell")
            elif fold(label) in seen:
                yield Problem(at, f"{label!r} is listed twice; case does not tell labels apart")
            seen.add(fold(label))
        for since, renames in self.migrate.items():
            if since >= self.version:
                cause = f"list a map under the version that had the old labels, which is below {self.version}"
                yield Problem(("taxonomy", "migrate", str(since)), cause)
            elif since == max(self.migrate):  # earlier maps may lead to labels that have gone since
                for old, new in renames.items():
                    if new is not None and not any(f"{label}/".startswith(f"{new}/") for label in self.labels):
                        cause = f"{new!r} is not in the taxonomy{nearest(new, self.labels)}"
                        yield Problem(("taxonomy", "migrate", str(since), old), cause)
