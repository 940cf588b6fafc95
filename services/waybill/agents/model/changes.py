"""What a tool changed in the step's folders. It is saved with the tool's result, since each attempt gets new ones.

A checkpoint's commit would not do: the attempt's folder is no worktree, and a replay needs each call's edits in turn.
"""

import base64
import io
import os
import shutil
import subprocess
import tarfile
from pathlib import Path
from typing import TypedDict


class Changes(TypedDict):
    removed: list[str]
    archive: str


class Watched:
    """A folder as it is now, to compare with later."""

    def __init__(self, folder: Path, *, is_worktree: bool) -> None:
        self._folder = folder
        self._is_worktree = is_worktree
        self._before = self._look()

    def changes(self) -> Changes | None:
        now = self._look()
        if now == self._before:
            return None
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
            for name in sorted(name for name in now if now[name] != self._before.get(name)):
                archive.inodes.clear()  # type: ignore[attr-defined]  # a hard link is kept as a copy
                archive.add(self._folder / name, name, recursive=False)
        return {"removed": sorted(self._before.keys() - now), "archive": base64.b64encode(packed.getvalue()).decode()}

    def _look(self) -> dict[str, tuple[int, ...]]:
        found: dict[str, tuple[int, ...]] = {}
        for name in self._names():
            path = self._folder / name
            if path.is_symlink() or path.is_file():
                status = path.lstat()
                found[name] = (status.st_mode, status.st_size, status.st_ctime_ns, status.st_ino)
            elif path.is_dir():
                found[name] = ()
        return found

    def _names(self) -> list[str]:
        if self._is_worktree:  # what git ignores is not part of the work
            command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-zco", "--exclude-standard"]
            listed = subprocess.run(command, cwd=self._folder, capture_output=True, check=True).stdout
            return os.fsdecode(listed).split("\0")[:-1]
        walk = os.walk(self._folder)
        return [
            str(Path(at, name).relative_to(self._folder)) for at, folders, files in walk for name in folders + files
        ]


def apply(changes: Changes, folder: Path) -> None:
    for name in changes["removed"]:
        _remove(folder, name)
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(changes["archive"]))) as archive:
        for member in archive:
            if not (member.isdir() and (folder / member.name).is_dir()) or (folder / member.name).is_symlink():
                _remove(folder, member.name)
            archive.extract(member, folder, filter="tar")


def _remove(folder: Path, name: str) -> None:
    path = folder / name
    if path.parent.resolve() != path.parent:  # it was in a folder where a link is now
        return
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()
