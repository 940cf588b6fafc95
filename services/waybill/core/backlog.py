"""The front of one line: the steps that wait for an agent or a hold, by priority and then age."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

BACKLOG_PAGE = 256

Entry = tuple[int, str]  # a rank and a task id

_AGES = 2**44


def rank_for(priority: int, age: int) -> int:
    return age - priority * _AGES


def priority_of(rank: int) -> int:
    return -(rank // _AGES)


@dataclass
class Backlog:
    """An entry may be stale or repeated: it counts only while its step is queued with that rank."""

    mailed: Counter[int] = field(default_factory=Counter)  # requests in the agent's mailbox, by priority
    loaded: bool = False
    known_to: int | None = -(2**62)  # the ledger has more entries above this rank; None if it has none
    _heap: list[Entry] = field(default_factory=list)

    def push(self, entry: Entry) -> None:
        heapq.heappush(self._heap, entry)

    def pop(self) -> None:
        heapq.heappop(self._heap)

    @property
    def first(self) -> Entry | None:
        return self._heap[0] if self._heap else None

    @property
    def needs_page(self) -> bool:
        return self.known_to is not None and (not self._heap or self._heap[0][0] > self.known_to)

    def upcoming(self, count: int) -> list[str]:
        return [task for _, task in heapq.nsmallest(count, self._heap)]

    def add_page(self, entries: Sequence[Entry], mailed_ranks: Sequence[int]) -> None:
        """Both are as last committed; what this transaction has changed is here already."""
        if not self.loaded:
            self.mailed.update(map(priority_of, mailed_ranks))
            self.loaded = True
        for entry in entries:
            self.push(entry)
        self.known_to = entries[-1][0] if len(entries) == BACKLOG_PAGE else None
