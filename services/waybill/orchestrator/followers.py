"""Those who wait to hear of this process's commits."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

from waybill.contracts.receipt import RunState

ANY_RUN = ""

Listener = Callable[[str, RunState], None]


class Stops:
    def __init__(self, run_ids: Collection[str]) -> None:
        self.all_seen: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._unseen = set(run_ids)

    def hear(self, run_id: str, state: RunState) -> None:
        if state != RunState.RUNNING:
            self.strike(run_id)

    def strike(self, run_id: str) -> None:
        self._unseen.discard(run_id)
        if not self._unseen and not self.all_seen.done():
            self.all_seen.set_result(None)


class Followers:
    def __init__(self) -> None:
        self._listeners: defaultdict[str, set[Listener]] = defaultdict(set)

    def tell(self, changed: Mapping[str, RunState]) -> None:
        for run_id, state in changed.items():
            for listener in (*self._listeners.get(run_id, ()), *self._listeners.get(ANY_RUN, ())):
                listener(run_id, state)

    async def wait_for_change(self, run_id: str, seconds: float) -> None:
        changed = Stops([run_id])
        with self._listening([run_id], lambda *_: changed.strike(run_id)):
            await asyncio.wait([changed.all_seen], timeout=seconds)

    @contextmanager
    def stops_of(self, run_ids: Collection[str]) -> Iterator[Stops]:
        """Which of these runs end, or come to wait for a person."""
        stops = Stops(run_ids)
        with self._listening(run_ids, stops.hear):
            yield stops

    @contextmanager
    def _listening(self, run_ids: Collection[str], listener: Listener) -> Iterator[None]:
        for run_id in run_ids:
            self._listeners[run_id].add(listener)
        try:
            yield
        finally:
            for run_id in run_ids:
                self._listeners[run_id].remove(listener)
                if not self._listeners[run_id]:
                    del self._listeners[run_id]
