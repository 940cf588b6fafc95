"""An attempt's worktree: the commit that it starts from, and the commits that are made of its edits."""

import re
from pathlib import Path

from waybill.artifacts.base import Artifacts
from waybill.contracts.commits import Change
from waybill.contracts.envelope import Checkout
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_FINDINGS
from waybill.repos.copies import Copy
from waybill.repos.repository import Repository
from waybill.repos.workbench import Merge

_MARKER = re.compile(rb"^(<{7}|>{7}) [0-9a-f]{40}", re.MULTILINE)


class Worktree(Copy):
    base: str
    _base_tree: str
    _set_up: str  # the base's tree, with what the setup command changed
    _unedited: str  # the base's tree, or the merge whose conflicts the agent is to resolve

    def __init__(self, slot: Path, repository: Repository, checkout: Checkout, author: str, store: Artifacts) -> None:
        super().__init__(slot, repository, author)
        self._checkout = checkout
        self._store = store
        self._conflicted: list[str] = []
        self._changes: dict[str, Change] = {}  # by tree

    async def check_out(self, *, with_origin: bool) -> None:
        checkout, bench = self._checkout, self.bench
        await self.create(checkout.commit)
        await bench.borrow(self.repository, checkout.commit)
        for commit in filter(None, [*checkout.starts, checkout.resolve, checkout.draft]):
            await bench.receive(commit, self._store)
        self.base = checkout.draft["base"] if checkout.draft else await self._joined_starts()
        self._base_tree = self._unedited = await bench.tree_of(self.base)
        self.folder.mkdir()
        await self.fill(self.base)
        if with_origin:
            await bench.run("config", "--file", self.folder / ".git/config", "remote.origin.url", self.repository.place)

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
        self._set_up = await self.as_begun(after_setup=after_setup)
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
        await self.show(shown)
        return shown

    async def commit(self, message: str, *, is_final: bool = False) -> Change | None:
        """None if nothing was edited. A round that changes nothing gives the very commit that it began with."""
        checkout, now = self._checkout, await self.read()
        await self.check_submodules(self._set_up, now)
        tree = await self.bench.transplant(self._set_up, now, self._base_tree)
        if tree == self._base_tree and not checkout.resolve:
            return None
        known = self._changes.get(tree)
        if known is None or (is_final and known != checkout.draft):
            await self.check_storable(self._set_up, now)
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
