"""The files that an agent works on. Waybill reads them through a git directory that the agent does not have.

So nothing that the agent does to its own `.git` (a lock, a hook, a commit, a setting) changes or stops the commit.
"""

import os
from pathlib import Path

from waybill.contracts.errors import StepError
from waybill.repos.git import Said
from waybill.repos.workbench import SUBMODULE_MODE, Workbench

_ABSENT_MODE = b"000000"


class Files:
    """What is needed to read a worktree, even one that a dead worker left."""

    def __init__(self, slot: Path) -> None:
        self.folder = slot / "tree"
        self.bench = Workbench(slot / "git")
        self._modules = slot / "modules"  # a slot for each submodule, whose `tree` is a link into this one's
        self._safe = slot / "safe"

    async def run(self, *arguments: str | Path, given: bytes = b"", may_end_with: int = 0) -> Said:
        variables = {"GIT_WORK_TREE": str(self.folder)}
        return await self.bench.run(*arguments, given=given, variables=variables, may_end_with=may_end_with)

    async def read(self) -> str:
        await self.run("add", "--all")
        return (await self.run("write-tree")).text

    def note_safe(self, first: str, stored: str) -> None:
        """The tree that the agent began with, and one whose edits are stored already."""
        self._safe.write_text(f"{first} {stored}")

    async def is_edited(self) -> bool:
        return await self._unsaved() is not None or await self._has_edited_submodule()

    async def _has_edited_submodule(self) -> bool:
        return any([await Files(slot).is_edited() for slot in self._modules.glob("*")])

    async def _unsaved(self) -> tuple[str, str] | None:
        """The tree that the agent began with and the one that it has now, if that is stored nowhere."""
        safe = self._safe.read_text().split() if self._safe.exists() and self.folder.is_dir() else None
        return (safe[0], now) if safe and (now := await self.read()) not in safe else None

    async def check_storable(self, old: str, new: str) -> None:
        """Of these, a commit or a patch would hold only a hash, and the content would go with the worktree."""
        differences = await self.bench.differences(old, new)
        earlier, made = {about[2] for about, _ in differences}, []
        for (old_mode, new_mode, _, content), path in differences:
            if new_mode == SUBMODULE_MODE != old_mode:
                raise StepError(f"{os.fsdecode(path)} is a git repository of its own, so its files cannot be committed")
            if new_mode != _ABSENT_MODE and content not in earlier:
                made.append(path)
        if made:
            said = (await self.run("check-attr", "-z", "--stdin", "filter", given=b"\0".join(made))).fields
            if large := [path for path, name in zip(said[::3], said[2::3], strict=True) if name == "lfs"]:
                raise StepError(f"{large[0]} belongs in Git LFS, to which a step cannot add; commit it yourself")

    async def write_unsaved(self, target: Path) -> bool:
        """Its edits as a patch, if they are stored nowhere else. Raises StepError if no patch can hold them."""
        if self._safe.exists() and await self._has_edited_submodule():
            raise StepError("a submodule was edited")
        if (trees := await self._unsaved()) is None:
            return False
        await self.check_storable(*trees)
        target.parent.mkdir(exist_ok=True)
        await self.bench.write_diff(*trees, target, "--binary")
        return True
