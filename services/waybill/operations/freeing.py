"""Frees the artifacts and plans that nothing names. Work goes on meanwhile."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from waybill.artifacts.base import ArtifactStore, MissingArtifact
from waybill.core.turn import iso_time
from waybill.ledger.leftovers import HASH, Leftovers
from waybill.operations.backend import Backend
from waybill.operations.sharing import check_store_is_own

GRACE_SECONDS = 600.0  # between an upload and the submit or report that names it, and between two clocks


class Freed(NamedTuple):
    plans: int
    artifacts: int
    bytes: int


async def free_unnamed(backend: Backend, before: float) -> Freed:
    """A new name for an old artifact is either copied from a name that the scan finds, or follows a fresh use."""
    leftovers, store, now = Leftovers(backend.ledger.database, backend.ledger.project), backend.artifacts, time.time()
    # An attempt may report what it wrote hours ago.
    busy_since = datetime.fromisoformat(at).timestamp() if (at := await leftovers.busy_since()) else now
    before = min(before, busy_since - GRACE_SECONDS)
    stored = await asyncio.to_thread(lambda: {each.sha256: each for each in store.listing()})
    old, plans = {name for name, each in stored.items() if each.used_at < before}, await leftovers.plans()
    named = await leftovers.named(old | plans)
    scanned_from = iso_time(now - GRACE_SECONDS)
    freed_plans = await leftovers.remove_plans(plans - named, scanned_from)

    await asyncio.to_thread(store.remove_leftovers, before)
    unnamed = old - named
    await asyncio.to_thread(_spare_named_within, store, list(stored.keys() - unnamed), unnamed)
    if unnamed:
        await check_store_is_own(backend)
    sizes = await asyncio.to_thread(lambda: [stored[name].size for name in unnamed if store.remove(name, before)])
    return Freed(freed_plans, len(sizes), sum(sizes))


def _spare_named_within(store: ArtifactStore, kept: list[str], unnamed: set[str]) -> None:
    """A large value may name others, as a fan-out's page names its items."""
    while kept and unnamed:
        for name in _hashes_in(store, kept.pop()):
            if name in unnamed:
                unnamed.remove(name)
                kept.append(name)


def _hashes_in(store: ArtifactStore, sha256: str) -> Iterator[str]:
    tail = ""
    with suppress(MissingArtifact):
        for chunk in store.chunks(sha256):
            if not tail and not chunk.lstrip().startswith((b"[", b"{")):
                return
            text = tail + chunk.decode("latin-1")
            yield from HASH.findall(text)
            tail = text[-63:]
