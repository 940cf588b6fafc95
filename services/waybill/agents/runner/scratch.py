"""Folders that last for one attempt. Their names say whose they are, so that the keeper can remove them."""

import fcntl
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SETTLED_SECONDS = 60  # a younger folder may not have its lock yet


class Scratch:
    def __init__(self, home: str, label: str) -> None:
        self._steps = Path(home, "steps")
        self._prefix = f"waybill-{label}-"

    @contextmanager
    def step_folder(self) -> Iterator[Path]:
        self._steps.mkdir(parents=True, exist_ok=True)
        with self._own_folder(self._steps) as outer, (outer / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (outer / "step" / "out").mkdir(parents=True)
            yield (outer / "step").resolve()

    @contextmanager
    def socket_folder(self) -> Iterator[Path]:
        """Not under the home folder, which may be a mount that cannot hold a socket."""
        with self._own_folder(Path(tempfile.gettempdir())) as folder:
            yield folder

    def remove(self, runner: int | None = None) -> None:
        """What one runner left, or all of them."""
        pattern = f"{self._prefix}{runner}-*" if runner else f"{self._prefix}*"
        for parent in (self._steps, Path(tempfile.gettempdir())):
            for folder in parent.glob(pattern):
                remove_folder(folder)

    def remove_abandoned_soon(self) -> None:
        """A power cut, or a killed container, takes the keeper too."""
        threading.Thread(target=self._remove_abandoned, daemon=True).start()

    def _remove_abandoned(self) -> None:
        for folder in self._steps.glob("waybill-*"):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > _SETTLED_SECONDS:
                    with (folder / "lock").open("a") as lock:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        remove_folder(folder)

    @contextmanager
    def _own_folder(self, parent: Path) -> Iterator[Path]:
        folder = Path(tempfile.mkdtemp(prefix=f"{self._prefix}{os.getpid()}-", dir=parent))
        try:
            yield folder
        finally:
            remove_folder(folder)


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists() and not folder.is_symlink():  # some tools leave read-only folders
        for parent, names, _ in os.walk(folder):
            for inner in (Path(parent, name) for name in names):
                with suppress(OSError):
                    if not inner.is_symlink():
                        inner.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
