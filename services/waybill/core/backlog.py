"""The front of one agent's backlog, oldest first. The ledger holds all of it."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field

BACKLOG_PAGE = 256

Entry = tuple[int, str]  # a rank and a task id


@dataclass
class Backlog:
    """An entry may be stale or repeated: it counts only while its step is queued with that rank."""

    mailed: int = 0  # requests in the agent's mailbox
    loaded: bool = False
    known_to: int | None = 0  # the ledger has entries above this rank that are not here; None if it has none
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

    def add_page(self, entries: Sequence[Entry], mailed: int) -> None:
        """Both are as last committed; what this transaction has changed is here already."""
        if not self.loaded:
            self.mailed += mailed
            self.loaded = True
        for entry in entries:
            self.push(entry)
        self.known_to = entries[-1][0] if len(entries) == BACKLOG_PAGE else None
