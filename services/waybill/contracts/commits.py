"""Commits travel as git bundles in the artifact store, so workers need no common disk and no right to push."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from waybill.contracts.values import Reference, Value

CommitId = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]


class Commit(TypedDict):
    """The bundle holds all that it has beyond the run's pinned commit."""

    id: CommitId
    bundle: Reference


class Change(Commit):
    """What an attempt made of its worktree. `diff` and `paths` are measured from `base`."""

    base: CommitId
    diff: Reference
    paths: Value
    unresolved: list[str]  # files that still hold the marks of a conflict
