"""The files that an agent works on. Waybill reads them through a git directory that the agent does not have.

So nothing that the agent does to its own `.git` (a lock, a hook, a commit, a setting) changes or stops the commit.
"""

import asyncio
import re
import shutil
from pathlib import Path

from waybill.artifacts.base import Artifacts
from waybill.contracts.commits import Change
from waybill.contracts.envelope import Checkout
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_FINDINGS
from waybill.repos.git import Said
from waybill.repos.repository import Repository
from waybill.repos.workbench import MAIL_DOMAIN, SUBMODULE_MODE, Merge, Workbench

# What running the code leaves behind is no edit, even where .gitignore forgets it.
_LEFT_BY_TOOLS = "__pycache__/ .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/ .venv/ node_modules/ .DS_Store"
_MARKER = re.compile(rb"^(<{7}|>{7}) [0-9a-f]{40}", re.MULTILINE)


class Files:
    """What is needed to read a worktree, even one that a dead worker left."""

    def __init__(self, slot: Path) -> None:
        self.folder = slot / "tree"
        self.bench = Workbench(slot / "git")
        self._safe = slot / "safe"

    async def run(self, *arguments: str) -> Said:
        return await self.bench.run(*arguments, variables={"GIT_WORK_TREE": str(self.folder)})

    async def read(self) -> str:
        await self.run("add", "--all")
        return (await self.run("write-tree")).text

    def note_safe(self, first: str, stored: str) -> None:
        """The tree that the agent began with, and one whose edits are stored already."""
        self._safe.write_text(f"{first} {stored}")

    async def write_unsaved(self, target: Path) -> bool:
        """Its edits as a patch, if they are stored nowhere else."""
        safe = self._safe.read_text().split() if self._safe.exists() and self.folder.exists() else None
        if not safe or (now := await self.read()) in safe:
            return False
        if any(about[1] == SUBMODULE_MODE for about, _ in await self.bench.differences(safe[0], now)):
            raise StepError("it holds a git repository of its own")
        target.parent.mkdir(exist_ok=True)
        await self.bench.write_diff(safe[0], now, target, "--binary")
        return True


class Worktree(Files):
    base: str
    source: Path | None  # the repository's own folder, if it is on this machine
    _base_tree: str
    _set_up: str  # the base's tree, with what the setup command changed
    _unedited: str  # the base's tree, or the merge whose conflicts the agent is to resolve

    def __init__(self, slot: Path, checkout: Checkout, author: str, store: Artifacts) -> None:
        super().__init__(slot)
        self._checkout = checkout
        self._author = author
        self._store = store
        self._conflicted: list[str] = []
        self._changes: dict[str, Change] = {}  # by tree

    async def check_out(self, repository: Repository, *, with_origin: bool) -> None:
        checkout, bench = self._checkout, self.bench
        self.source = repository.path
        await bench.create(repository, checkout.commit)
        for commit in filter(None, [*checkout.starts, checkout.resolve, checkout.draft]):
            await bench.receive(commit, self._store)
        self.base = checkout.draft["base"] if checkout.draft else await self._joined_starts()
        self._base_tree = self._set_up = self._unedited = await bench.tree_of(self.base)
        self.folder.mkdir()
        (bench.folder / "HEAD").write_text(f"{self.base}\n")
        (bench.folder / "info").mkdir(exist_ok=True)
        (bench.folder / "info/exclude").write_text(_LEFT_BY_TOOLS.replace(" ", "\n"))
        await self.run("read-tree", "--reset", "-u", self.base)
        own = self.folder / ".git"
        await asyncio.to_thread(shutil.copytree, bench.folder, own, ignore=shutil.ignore_patterns("*.bundle"))
        with (own / "config").open("a") as config:
            config.write(f"[core]\nbare = false\n[user]\nname = {self._author}\nemail = {self._author}@{MAIL_DOMAIN}\n")
        if with_origin:
            await bench.run("config", "--file", own / "config", "remote.origin.url", repository.place)

    async def _joined_starts(self) -> str:
        base, *others = [start["id"] for start in self._checkout.starts] or [self._checkout.commit]
        for other in others:
            joined = await self.bench.join(base, other, "Join the work of earlier steps", "merge")
            if isinstance(joined, Merge):
                raise StepError(f"the commits of the steps before it conflict: {'; '.join(joined.details)}")
            base = joined
        return base

    async def begin(self, *, after_setup: bool) -> None:
        checkout = self._checkout
        if after_setup:
            self._set_up = await self.read()
        if checkout.resolve:
            self._unedited, self._conflicted, _ = await self.bench.merge(self.base, checkout.resolve["id"])
        self._note_stored(self._set_up)
        if checkout.draft:
            self._changes[await self.bench.tree_of(checkout.draft["id"])] = checkout.draft
            await self.restore(checkout.draft)
        elif checkout.resolve:
            self._note_stored(await self._show(self._unedited))

    async def restore(self, change: Change) -> None:
        await self.bench.receive(change, self._store)
        self._note_stored(await self._show(await self.bench.tree_of(change["id"])))

    async def take_in(self, change: Change) -> None:
        """The edits of a delegated step."""
        await self.bench.receive(change, self._store)
        edits = await self.bench.transplant(self._set_up, await self.read(), self._base_tree)
        merge = await self.bench.merge(await self.bench.commit(edits, [change["base"]], "", self._author), change["id"])
        if merge.details:
            raise StepError(f"the edits of a delegated step conflict with others: {'; '.join(merge.details)}")
        await self._show(merge.tree)

    async def _show(self, tree: str) -> str:
        shown = await self.bench.transplant(self._base_tree, tree, self._set_up)
        await self.run("add", "--all")
        await self.run("read-tree", "--reset", "-u", shown)
        return shown

    async def commit(self, message: str, *, is_final: bool = False) -> Change | None:
        """None if nothing was edited. A round that changes nothing gives the very commit that it began with."""
        checkout, now = self._checkout, await self.read()
        tree = await self.bench.transplant(self._set_up, now, self._base_tree)
        if tree == self._base_tree and not checkout.resolve:
            return None
        known = self._changes.get(tree)
        if known is None or (is_final and known != checkout.draft):
            parents = [self.base, *([checkout.resolve["id"]] if checkout.resolve else [])]
            made = await self.bench.commit(tree, parents, message, self._author)
            known = await self.bench.change(made, self.base, checkout.commit, self._store, edited=self._unedited)
            known["unresolved"] = [name for name in self._conflicted if self._has_markers(name)][:MAX_FINDINGS]
            self._changes[tree] = known
        self._note_stored(now)
        return known

    def _note_stored(self, tree: str) -> None:
        if self._checkout.writes:
            self.note_safe(self._set_up, tree)

    def _has_markers(self, name: str) -> bool:
        path = self.folder / name
        return path.is_file() and _MARKER.search(path.read_bytes()) is not None
