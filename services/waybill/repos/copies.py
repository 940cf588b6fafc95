"""A commit's files, with those that git keeps apart from it: in Git LFS, and in submodules."""

import asyncio
import os
import re
import shutil
from pathlib import Path

from waybill.agents.runner.scratch import remove_folder
from waybill.contracts.errors import StepError
from waybill.contracts.values import digest
from waybill.core.encoding import shorten
from waybill.repos.files import Files
from waybill.repos.git import GitError
from waybill.repos.repository import Repository
from waybill.repos.workbench import MAIL_DOMAIN, SUBMODULE_MODE

# What running the code leaves behind is no edit, even where .gitignore forgets it.
_LEFT_BY_TOOLS = "__pycache__/ .pytest_cache/ .mypy_cache/ .ruff_cache/ .hypothesis/ .venv/ node_modules/ .DS_Store"
# Without it, a machine that lacks git-lfs would check out pointers, and say nothing.
_LFS_FILTER = '[filter "lfs"]\nprocess = git-lfs filter-process\nrequired = true\n'
_CAUSES = {
    "git-lfs|filter lfs": "its files in Git LFS are missing; install git-lfs, or give the repository `lfs: false`",
    "unable to read sha1 file": "it lacks some files' content, as a partial clone does; give its origin as the `url`",
}
_SUBMODULE_ENTRY = re.compile(rb"\x00%b (\w+) 0\t([^\0]+)" % SUBMODULE_MODE)


class Copy(Files):
    def __init__(self, slot: Path, repository: Repository, author: str) -> None:
        super().__init__(slot)
        self.repository = repository
        self._author = author
        self._submodules: dict[str, Copy] = {}
        self._tree: str | None = None  # if reading the files would surely give it

    async def create(self, like: str) -> None:
        await self.bench.create(like)
        (self.bench.folder / "info").mkdir(exist_ok=True)
        (self.bench.folder / "info/exclude").write_text(_LEFT_BY_TOOLS.replace(" ", "\n"))

    async def fill(self, commit: str) -> None:
        bench, repository = self.bench, self.repository
        (bench.folder / "HEAD").write_text(f"{commit}\n")
        if repository.spec.lfs:
            bench.fetch_lfs_from(repository)
            with (bench.folder / "config").open("a") as config:
                config.write(_LFS_FILTER)
        await self._lay_out(commit)
        own = self.folder / ".git"
        await asyncio.to_thread(shutil.copytree, bench.folder, own, ignore=shutil.ignore_patterns("*.bundle", "lfs"))
        with (own / "config").open("a") as config:
            config.write(f"[core]\nbare = false\n[user]\nname = {self._author}\nemail = {self._author}@{MAIL_DOMAIN}\n")
        listed = (await self.run("ls-files", "--stage", "-z")).data
        # Attributes can make a file differ as soon as it is checked out, as `text` does to one that has CRLF.
        self._tree = None if b".gitattributes\0" in listed else await bench.tree_of(commit)
        for inner, path in _SUBMODULE_ENTRY.findall(b"\0" + listed):
            await self._add_submodule(os.fsdecode(path), inner.decode(), is_moved=False)

    async def _lay_out(self, tree: str) -> None:
        try:
            await self.run("read-tree", "--reset", "-u", tree)
        except GitError as error:
            for words, cause in _CAUSES.items():
                if re.search(words, str(error)):
                    raise self.repository.failure(f"{cause} ({shorten(str(error), 800)})") from None
            raise

    async def _add_submodule(self, path: str, commit: str, *, is_moved: bool) -> "Copy":
        declared = await self._declared(path)
        source = self.repository.submodule(path, declared.get("url", ""))
        inner = self._submodules[path] = Copy(self._slot_of(path), source, self._author)
        await inner.create(commit)
        inner.folder.symlink_to(self.folder / path)
        if is_moved or self.repository.fills(path, declared):
            try:
                await inner.bench.borrow(source, commit)
            except StepError as error:
                advice = "to leave submodules empty, give the repository `submodules: false`"
                raise type(error)(f"{error} ({advice})") from None
            await inner.fill(commit)
        return inner

    def _slot_of(self, path: str) -> Path:
        return self._modules / digest(ascii(path))[:16]

    async def _declared(self, path: str) -> dict[str, str]:
        """What .gitmodules says of the submodule at this path."""
        asked = ("config", "-z", "--file", self.folder / ".gitmodules", "--get-regexp", r"^submodule\.")
        sections: dict[str, dict[str, str]] = {}
        for entry in (await self.run(*asked, may_end_with=1)).fields:
            name, _, value = entry.partition("\n")
            section, _, key = name.rpartition(".")
            sections.setdefault(section, {})[key] = value
        return next((keys for keys in sections.values() if keys.get("path") == path), {})

    async def as_begun(self, *, after_setup: bool) -> str:
        """The tree from which edits are counted."""
        for inner in self._submodules.values():
            await inner._note_begun(after_setup=after_setup)
        return await self.read() if after_setup or self._tree is None else self._tree

    async def _note_begun(self, *, after_setup: bool) -> None:
        if self.folder.is_dir():
            first = await self.as_begun(after_setup=after_setup)
            self.note_safe(first, first)

    async def show(self, tree: str) -> None:
        before = await self.read()
        await self._lay_out(tree)
        for about, name in await self.bench.differences(before, tree) if self._submodules else ():
            if about[1] == SUBMODULE_MODE:  # or the next reading would move it back
                path = os.fsdecode(name)
                for folder in (self.folder / path, self._slot_of(path)):
                    await asyncio.to_thread(remove_folder, folder)
                (self.folder / path).mkdir()
                inner = await self._add_submodule(path, about[3].decode(), is_moved=True)
                await inner._note_begun(after_setup=False)

    async def check_submodules(self, old: str, new: str) -> None:
        """A commit holds only each one's own commit, so their files must be ones that their repository has."""
        differences = await self.bench.differences(old, new) if self._submodules else []
        moved = {os.fsdecode(path): about[3].decode() for about, path in differences if about[1] == SUBMODULE_MODE}
        for path, inner in self._submodules.items():
            if path in moved:
                is_stored = await inner._is_at(moved[path])
            else:
                is_stored = not await inner.is_edited()
            if not is_stored:
                raise StepError(
                    f"it changed the submodule {path}, whose files are no part of the commit; "
                    "to change it, declare it among the team's `repos`"
                )

    async def _is_at(self, commit: str) -> bool:
        await self.bench.borrow(self.repository, commit)
        if (now := await self.read()) != await self.bench.tree_of(commit):
            return False
        self.note_safe(now, now)
        return True
