"""Gathers the faults of one plan or team, within bounds."""

from collections.abc import Collection, Iterable

from waybill.contracts.errors import Invalid, Problem, nearest
from waybill.contracts.limits import MAX_PROBLEMS

_COMPARISONS = 30_000


class Problems:
    def __init__(self) -> None:
        self._found: dict[Problem, None] = {}
        self._comparisons_left = _COMPARISONS

    def add(self, path: tuple[str | int, ...], message: str) -> None:
        if len(self._found) == MAX_PROBLEMS:
            raise Invalid([*self._found, Problem((), f"there are more faults; these are the first {MAX_PROBLEMS}")])
        self._found[Problem(path, message)] = None

    def extend(self, problems: Iterable[Problem]) -> None:
        for problem in problems:
            self.add(problem.path, problem.message)

    def unknown(self, kind: str, word: str, known: Collection[str]) -> str:
        """A message. Comparing spellings is slow, so among thousands of names only the first faults get a hint."""
        word = word[:100]
        hint = nearest(word, known) if self._comparisons_left > 0 or len(known) < 100 else ""
        self._comparisons_left -= len(known)
        return f"unknown {kind} {word!r}{hint}"

    def raise_any(self) -> None:
        if self._found:
            raise Invalid(self._found)
