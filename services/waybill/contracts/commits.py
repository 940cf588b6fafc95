"""Commits travel as git bundles in the artifact store, so workers need no common disk and no right to push."""

from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from waybill.contracts.values import Reference, Value

CommitId = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]


class Pin(TypedDict):
    commit: CommitId
    place: str  # the repository's URL or absolute path
    branch: NotRequired[str | None]  # that the commit was the tip of


class Commit(TypedDict):
    """The bundle holds all that it has beyond the run's pinned commit."""

    id: CommitId
    bundle: Annotated[Reference | None, Field(default=None)]


class Change(Commit):
    """What an attempt made of its worktree. `diff` and `paths` are measured from `base`."""

    base: CommitId
    diff: Reference
    stat: Annotated[str, Field(max_length=200)]
    paths: Value
    unresolved: list[str]  # files that still hold the marks of a conflict
