"""A git directory of one attempt's own. It borrows the mirror's objects, so attempts share no ref, index or lock."""

import asyncio
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from waybill.artifacts.base import Artifacts
from waybill.contracts.commits import Change, Commit
from waybill.contracts.values import Reference
from waybill.repos.git import MIN_VERSION, GitError, Said, contains, git, has_commit, own_repository
from waybill.repos.repository import Repository

MAIL_DOMAIN = "waybill.invalid"
SUBMODULE_MODE = b"160000"


class Merge(NamedTuple):
    tree: str  # with conflict markers, if there are conflicts
    conflicted: list[str]
    details: list[str]


class Workbench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._variables = own_repository(folder)

    async def run(self, *arguments: str | Path, variables: Mapping[str, str] = {}, **options: Any) -> Said:
        return await git(self.folder, *arguments, variables={**self._variables, **variables}, **options)

    async def create(self, like: str) -> None:
        """For hashes of the same kind as this commit's."""
        self.folder.mkdir(parents=True)
        kind = "sha256" if len(like) == 64 else "sha1"
        await self.run("init", "--quiet", "--bare", "--template=", f"--object-format={kind}")

    async def borrow(self, repository: Repository, commit: str) -> None:
        await repository.fetch(commit)
        (self.folder / "objects/info/alternates").write_text(f"{repository.mirror / 'objects'}\n")
        if (shallow := repository.mirror / "shallow").exists():
            shutil.copy(shallow, self.folder)

    def fetch_lfs_from(self, repository: Repository) -> None:
        """The mirror keeps them, so that each is fetched once."""
        (kept := repository.mirror / "lfs").mkdir(exist_ok=True)
        (self.folder / "lfs").symlink_to(kept)  # not `lfs.storage`, which git-lfs would apply to a local origin too
        where = {"remote.origin.url": repository.place}
        self._variables = own_repository(self.folder, where) | {"GIT_LFS_SKIP_SMUDGE": "0"}

    async def receive(self, commit: Commit, store: Artifacts) -> None:
        if commit["bundle"] and not await has_commit(self.folder, commit["id"], self._variables):
            bundle = self.folder / "received.bundle"
            await asyncio.to_thread(store.copy_to, commit["bundle"]["sha256"], bundle)
            await self.run("bundle", "unbundle", bundle)

    async def tree_of(self, commit: str) -> str:
        return (await self.run("rev-parse", "--verify", f"{commit}^{{tree}}")).text

    async def contains(self, commit: str, ancestor: str) -> bool:
        return await contains(self.folder, commit, ancestor, self._variables)

    async def beneath(self, commits: list[str], known: list[str]) -> list[str]:
        """What the commits were built on, apart from each other, from merges, and from all that the `known` hold."""
        revisions = "".join([*(f"{commit}^\n" for commit in commits), *(f"^{commit}\n" for commit in known)])
        found = await self.run("rev-list", "--no-merges", "--stdin", given=revisions.encode())
        return [commit for commit in found.text.split() if commit not in commits]

    async def merge(self, ours: str, theirs: str) -> Merge:
        try:
            said = await self.run("merge-tree", "--write-tree", "--name-only", "-z", ours, theirs, may_end_with=1)
        except GitError as error:
            raise GitError(f"{error} (merging needs git {MIN_VERSION} or newer)") from None
        tree, *rest = said.fields
        if not said.status:
            return Merge(tree, [], [])
        details = [field.strip() for field in rest if field.startswith("CONFLICT") and field.endswith("\n")]
        return Merge(tree, rest[: rest.index("")], details or ["CONFLICT"])

    async def join(self, ours: str, theirs: str, message: str, author: str) -> str | Merge:
        """A commit that holds both, or the conflict."""
        if await self.contains(ours, theirs):
            return ours
        if await self.contains(theirs, ours):
            return theirs
        merge = await self.merge(ours, theirs)
        return merge if merge.details else await self.commit(merge.tree, [ours, theirs], message, author)

    async def commit(self, tree: str, parents: Iterable[str], message: str, author: str) -> str:
        people = {"GIT_AUTHOR_NAME": author, "GIT_AUTHOR_EMAIL": f"{author}@{MAIL_DOMAIN}"}
        people |= {"GIT_COMMITTER_NAME": "Waybill", "GIT_COMMITTER_EMAIL": f"waybill@{MAIL_DOMAIN}"}
        options = [word for parent in parents for word in ("-p", parent)]
        text = message.replace("\0", "").encode(errors="replace")
        return (await self.run("commit-tree", *options, tree, given=text, variables=people)).text

    async def differences(self, old: str, new: str) -> list[tuple[list[bytes], bytes]]:
        """For each path: its old and new mode, and its old and new object. A rename counts for both names."""
        fields = (await self.run("diff-tree", "-r", "-z", "--no-renames", old, new)).data.split(b"\0")
        return [(about[1:].split()[:4], path) for about, path in zip(fields[:-1:2], fields[1::2], strict=True)]

    async def transplant(self, old: str, new: str, onto: str) -> str:
        """The tree `onto`, with each file that differs between two other trees as it is in the `new` one."""
        if old == onto:
            return new
        entries = [b"%s %s\t%s\0" % (about[1], about[3], path) for about, path in await self.differences(old, new)]
        index = {"GIT_INDEX_FILE": str(self.folder / "transplant")}
        await self.run("read-tree", onto, variables=index)
        await self.run("update-index", "--replace", "-z", "--index-info", given=b"".join(entries), variables=index)
        return (await self.run("write-tree", variables=index)).text

    async def write_diff(self, old: str, new: str, target: Path, *options: str) -> None:
        with target.open("wb") as file:
            await self.run("diff-tree", "-r", "-p", "-M", "--full-index", *options, old, new, to=file)

    async def change(
        self, commit: str, base: str, pinned: str, store: Artifacts, *, edited: str | None = None
    ) -> Change:
        """Stores it. Its `paths` are those that differ from the tree that was `edited`, by default the base's."""
        paths = [path.decode(errors="backslashreplace") for _, path in await self.differences(edited or base, commit)]
        bundle = None
        if not await self.contains(pinned, commit):
            await self.run("update-ref", "refs/change", commit)
            await self.run("bundle", "create", "--quiet", self.folder / "made.bundle", "refs/change", f"^{pinned}")
            bundle = await keep_file(store, self.folder / "made.bundle")
        await self.write_diff(base, commit, self.folder / "made.diff")
        return Change(
            id=commit,
            bundle=bundle,
            base=base,
            diff=await keep_file(store, self.folder / "made.diff"),
            stat=(await self.run("diff-tree", "-r", "-M", "--shortstat", base, commit)).text,
            paths=await asyncio.to_thread(store.keep, paths),
            unresolved=[],
        )


async def keep_file(store: Artifacts, path: Path) -> Reference:
    with path.open("rb") as file:
        return await asyncio.to_thread(store.put, file)
