"""Write scopes, and the branch that a merge moves. These holds outlast an attempt: they end with the step's checks."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from waybill.contracts.values import digest
from waybill.core import patterns
from waybill.core.admission import Admission, Obstacle
from waybill.core.state import SCOPE, WANTED, Step
from waybill.core.turn import Turn

_BRANCH = "branch"


class WriteScope(NamedTuple):
    run_id: str
    repo: str
    place: str  # the same for one repository under two names
    kind: str
    pattern: str

    def hold(self, prefix: str) -> str:
        return f"{prefix}{'/'.join(self)}"

    @classmethod
    def of_hold(cls, name: str) -> "WriteScope":
        return cls(*name.partition(":")[2].split("/", 4))

    def overlaps(self, other: "WriteScope") -> bool:
        if (self.place, self.kind) != (other.place, other.kind):
            return False
        return self.pattern == other.pattern if self.kind == _BRANCH else patterns.overlap(self.pattern, other.pattern)

    @property
    def title(self) -> str:
        return f"the {'branch' if self.kind == _BRANCH else 'write scope'} {self.pattern} of {self.repo}"


def _needed(turn: Turn, step: Step) -> Iterator[WriteScope]:
    assert step.repo
    place = digest(turn.state.step(step.run_id, "").pins[step.repo]["place"])[:12]
    if step.into:
        yield WriteScope(step.run_id, step.repo, place, _BRANCH, step.into)
    for pattern in patterns.to_hold(step.writes):
        yield WriteScope(step.run_id, step.repo, place, "paths", pattern)


def take(turn: Turn, step: Step, admission: Admission) -> Obstacle | None:
    """A delegated step works under its parent's scope.

    A step that has been passed over marks what it wants, and newcomers wait for it, or narrow scopes could starve it.
    """
    if not (step.writes or step.into) or step.role == "delegate":
        return None
    needed = list(_needed(turn, step))
    holds = dict.fromkeys((scope.hold(SCOPE) for scope in needed), 1.0)
    if not holds.keys() <= step.holds.keys():
        by_pattern = defaultdict(list)
        for scope in needed:
            by_pattern[scope.pattern].append(scope)
        index = patterns.Index(by_pattern)
        # Marks first, so that no two of them overlap.
        for name in [*turn.state.holds_of_kind(WANTED), *turn.state.holds_of_kind(SCOPE)]:
            other = WriteScope.of_hold(name)
            near = (scope for pattern in index.near(other.pattern) for scope in by_pattern[pattern])
            if name not in step.holds and any(map(other.overlaps, near)):
                is_passed_over = name.startswith(SCOPE) and step.waits_in.startswith((SCOPE, WANTED))
                marks = dict.fromkeys((scope.hold(WANTED) for scope in needed if is_passed_over), 1.0)
                return Obstacle(name, f"waits for {other.title}", before=marks)
    admission.holds |= holds
    return None
