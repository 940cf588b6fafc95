"""What a request tells an attempt beside its input, and what the attempt may say that it spends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, NotRequired, TypedDict, cast

from waybill.contracts.limits import MAX_USAGE

if TYPE_CHECKING:
    from waybill.contracts.envelope import RequestBody
    from waybill.contracts.receipt import Finding


class RepoTerms(TypedDict):
    name: str
    commit: str  # what the worktree has checked out
    writes: list[str]  # empty if it is read-only
    folder: str
    variables: dict[str, str]


class Terms(TypedDict):
    repo: RepoTerms | None
    review: dict[str, Any] | None
    brief: dict[str, Any] | None
    allowance: dict[str, float]
    scheduled: str | None
    output_schema: dict[str, Any] | None
    traced: NotRequired[bool]


class Review(NamedTuple):
    """Why a step was sent back. `round` is 2 for its first return, and `previous` is the output that failed."""

    round: int
    findings: list[Finding]
    previous: Any


def terms_of(body: RequestBody) -> Terms:
    review = body.review.model_dump() if body.review else None
    repo = cast(RepoTerms, body.repo.model_dump(include=set(RepoTerms.__annotations__))) if body.repo else None
    return {
        "repo": repo,
        "review": review,
        "allowance": dict(body.allowance or {}),
        "scheduled": body.scheduled,
        "brief": body.brief.model_dump() if body.brief else None,
        "output_schema": body.output_schema,
    }


def amounts(call: str, tokens: float, cost_usd: float, calls: float) -> dict[str, float]:
    given = {"tokens": float(tokens), "cost_usd": float(cost_usd), "calls": float(calls)}
    for name, amount in given.items():
        if not 0 <= amount < MAX_USAGE:
            raise ValueError(f"{call}: {name} is {amount:g}; it must be from 0 to {MAX_USAGE:g}")
    return given
