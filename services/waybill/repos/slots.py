"""The folders under worktrees/. A step always gets the same one, since a coding tool finds its session by the path."""

import asyncio
import re
import secrets
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from waybill.agents.runner.scratch import remove_folder
from waybill.agents.runner_handle import despite_cancel
from waybill.contracts.errors import StepError
from waybill.contracts.values import digest
from waybill.logs import log
from waybill.repos.files import Files

_TRASH = "trash"
_remover = ThreadPoolExecutor(2, "waybill-trash")


class Slot:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.kept: Path | None = None  # where its unsaved edits are, once it is cleared
        self._lock = FileLock(folder.with_suffix(".lock"), blocking=False, thread_local=False)

    def take(self) -> bool:
        with suppress(Timeout):
            return bool(self._lock.acquire())
        return False

    def release(self) -> None:
        self._lock.release()

    async def clear(self) -> None:
        """Edits that no receipt names are kept as a patch; or, if that cannot be made, as the whole folder."""
        if not self.folder.exists():
            return
        stamp = f"{time.strftime('%Y%m%dT%H%M%S')}-{secrets.token_hex(2)}"
        kept = self.folder.parent.with_name("unfinished") / f"{self.folder.name}-{stamp}.diff"
        try:
            self.kept = kept if await Files(self.folder).write_unsaved(kept) else None
        except (StepError, OSError):
            kept.parent.mkdir(exist_ok=True)
            self.kept = (self.folder / "tree").rename(kept.with_suffix(""))
        # To remove a large tree takes as long as to check it out, and the attempt's report need not wait for that.
        (trash := self.folder.parent.with_name(_TRASH)).mkdir(exist_ok=True)
        _remover.submit(remove_folder, self.folder.rename(trash / f"{self.folder.name}-{stamp}"))


@asynccontextmanager
async def slot_for(home: Path, project: str, task: str) -> AsyncIterator[Slot]:
    """Another one, if a frozen attempt of the same step still has the first."""
    (home / "worktrees").mkdir(parents=True, exist_ok=True)
    name = f"{re.sub(r'[^A-Za-z0-9_]+', '-', task).strip('-')[:60]}-{digest([project, task])[:8]}"
    slots = (Slot(home / "worktrees" / (f"{name}-{number}" if number else name)) for number in count())
    slot = next(filter(Slot.take, slots))
    try:
        await _clear_abandoned(slot)
        yield slot
    finally:
        try:
            await despite_cancel(asyncio.ensure_future(slot.clear()))
        finally:
            slot.release()


async def clear_all_abandoned(home: Path) -> None:
    for folder in home.glob(f"{_TRASH}/*"):
        _remover.submit(remove_folder, folder)
    for slot in map(Slot, home.glob("worktrees/*/")):
        if slot.folder.is_dir() and slot.take():
            try:
                await _clear_abandoned(slot)
            finally:
                slot.release()


async def _clear_abandoned(slot: Slot) -> None:
    await slot.clear()
    if slot.kept:
        log().warning("a lost attempt had made edits, which are kept", path=str(slot.kept))
    slot.kept = None
