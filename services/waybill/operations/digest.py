"""A run as it is printed: the later items of a fan-out are counted, and described only if they are notable."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Protocol, TypeVar

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.receipt import State
from waybill.core.state import Step
from waybill.operations.backend import Backend
from waybill.operations.open_questions import HELPER_ROLES
from waybill.operations.reading import described_run, whole_run
from waybill.operations.requests import RunRequest
from waybill.operations.results import RunResult

SHOWN_ITEMS = 20  # of one fan-out
MAX_NOTABLE_ITEMS = 200
_INDEX = re.compile(r"\[(\d+)")


class _Child(Protocol):
    @property
    def parent(self) -> str | None: ...


Child = TypeVar("Child", bound=_Child)


class LeftOut(Message):
    state: State
    final: bool
    checked: bool = Field(description="Whether they are DONE and have the evidence of a check")
    count: int


class Digest(RunResult):
    left_out: list[LeftOut] = []


def is_folded(step_id: str) -> bool:
    """Whether it is, or is inside, a later item of a fan-out."""
    return max(map(int, _INDEX.findall(step_id)), default=0) >= SHOWN_ITEMS


def in_tree_order(steps: Mapping[str, Child]) -> Iterator[tuple[str, Child]]:
    children: dict[str | None, list[str]] = {}
    for step_id, step in steps.items():
        children.setdefault(step.parent if step.parent in steps else None, []).append(step_id)
    stack = children.get(None, [])[::-1]
    while stack:
        step_id = stack.pop()
        yield step_id, steps[step_id]
        if step_id in children:
            stack += reversed(children[step_id])


async def digest(backend: Backend, request: RunRequest) -> Digest:
    """Like `status`, with each step after its holder. Of a for_each it has the first 20 items, and up to 200 others
    that have an error or are at work, being checked or blocked; the rest are counted."""
    snapshot = await whole_run(backend, request.run_id)
    steps = dict(in_tree_order({it.id: it for it in snapshot.steps if it.id and it.role not in HELPER_ROLES}))
    folded = {step_id: step for step_id, step in steps.items() if is_folded(step_id)}
    for step in sorted(filter(_is_notable, folded.values()), key=lambda step: not step.error)[:MAX_NOTABLE_ITEMS]:
        del folded[step.id]
    result = await described_run(backend, snapshot, [step for step in steps.values() if step.id not in folded])
    counts = Counter((it.state, it.closed, bool(it.evidence) and it.state == State.DONE) for it in folded.values())
    left_out = [LeftOut(state=it[0], final=it[1], checked=it[2], count=count) for it, count in counts.items()]
    return Digest.model_construct(**dict(result), left_out=left_out)


def _is_notable(step: Step) -> bool:
    return bool(step.error) or (not step.closed and step.state in (State.WORKING, State.BLOCKED, State.DONE))
