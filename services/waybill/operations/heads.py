"""Reads runs for all who wait at the same moment in one query, so that a thousand waits cost little more than one."""

import asyncio

from waybill.ledger.history import History, Snapshot, no_such_run


class Heads:
    def __init__(self, history: History) -> None:
        self._history = history
        self._wanted: set[str] = set()
        self._next: asyncio.Task[dict[str, Snapshot]] | None = None
        self._turn = asyncio.Lock()

    async def read(self, run_id: str) -> Snapshot:
        """As of some moment after this call. It has the root step unless the run is RUNNING."""
        self._wanted.add(run_id)
        self._next = self._next or asyncio.create_task(self._read_all())
        found = await asyncio.shield(self._next)
        if run_id not in found:
            raise no_such_run(run_id)
        return found[run_id]

    async def _read_all(self) -> dict[str, Snapshot]:
        async with self._turn:
            run_ids, self._wanted, self._next = list(self._wanted), set(), None
            return await self._history.heads(run_ids)
