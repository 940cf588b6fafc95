"""Reads for all who ask at the same moment in one query, so that a thousand waits cost little more than one."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from typing import Generic, TypeVar

from waybill.ledger.history import History, Snapshot, no_such_run

T = TypeVar("T")


class SharedRead(Generic[T]):
    """Each caller gets a reading that began after its call, so none is ever stale."""

    def __init__(self, query: Callable[[list[str]], Awaitable[T]]) -> None:
        self._query = query
        self._wanted: set[str] = set()
        self._next: asyncio.Task[T] | None = None
        self._turn = asyncio.Lock()

    async def read(self, *keys: str) -> T:
        self._wanted.update(keys)
        self._next = self._next or asyncio.create_task(self._read_all())
        return await asyncio.shield(self._next)

    async def _read_all(self) -> T:
        async with self._turn:
            keys, self._wanted, self._next = list(self._wanted), set(), None
            return await self._query(keys)


class Heads:
    def __init__(self, history: History) -> None:
        self._shared = SharedRead(history.heads)

    async def read(self, run_id: str) -> Snapshot:
        """As of some moment after this call. It has the root step unless the run is RUNNING."""
        return (await self.read_all([run_id]))[run_id]

    async def read_all(self, run_ids: Collection[str]) -> dict[str, Snapshot]:
        found = await self._shared.read(*run_ids)
        for run_id in run_ids:
            if run_id not in found:
                raise no_such_run(run_id)
        return {run_id: found[run_id] for run_id in run_ids}
