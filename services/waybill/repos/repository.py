"""One of the team's repositories, and this machine's mirror of it."""

import re
import shutil
from pathlib import Path
from urllib.parse import unquote

from filelock import AsyncFileLock

from waybill.contracts.commits import Pin
from waybill.contracts.errors import StepError, nearest
from waybill.contracts.team import RepoSpec
from waybill.contracts.values import digest
from waybill.repos.git import GitError, Said, git, has_commit, own_repository

_HEADS = "refs/heads/"


class Unreachable(StepError):
    """The repository's server may answer later."""


def local_path(url: str, team_folder: Path) -> Path | None:
    if url.startswith("file://"):
        return Path(unquote(url.removeprefix("file://"))).resolve()
    return None if re.match(r"[^/]+:", url) else (team_folder / Path(url).expanduser()).resolve()


async def checked_out_branches(folder: Path) -> set[str]:
    fields = (await git(folder, "worktree", "list", "--porcelain", "-z")).fields
    return {field.removeprefix(f"branch {_HEADS}") for field in fields if field.startswith(f"branch {_HEADS}")}


class Repository:
    def __init__(self, name: str, spec: RepoSpec, team_folder: Path, home: Path) -> None:
        self.name = name
        self.spec = spec
        self.path = local_path(spec.url, team_folder)
        self.place = str(self.path or spec.url)
        self.mirror = home / "repos" / f"{digest(self.place)[:16]}.git"

    async def pin(self) -> Pin:
        commit = await self.tip(self.spec.branch)
        if commit is None:
            listed = (await self._reach("ls-remote", "--heads", "--", self.place)).text.splitlines()
            known = [line.partition(_HEADS)[2] for line in listed]
            lack = f"branch {self.spec.branch!r}{nearest(self.spec.branch, known)}" if self.spec.branch else "commit"
            raise StepError(f"repository {self.name!r} ({self.place}) has no {lack}")
        return Pin(commit=commit, place=self.place, branch=self.spec.branch or await self._current_branch())

    async def _current_branch(self) -> str | None:
        listed = (await self._reach("ls-remote", "--symref", "--", self.place, "HEAD")).text
        found = re.search(rf"^ref: {_HEADS}(.+)\tHEAD$", listed, re.MULTILINE)
        return found[1] if found else None

    async def tip(self, branch: str | None) -> str | None:
        ref = f"{_HEADS}{branch}" if branch else "HEAD"
        lines = (await self._reach("ls-remote", "--", self.place, ref)).text.splitlines()
        return next((line.partition("\t")[0] for line in lines if line.endswith(f"\t{ref}")), None)

    async def checked_out(self) -> set[str]:
        """A server refuses by itself to move such a branch."""
        return await checked_out_branches(self.path) if self.path else set()

    async def fetch(self, commit: str) -> None:
        if await self._has(commit):
            return
        self.mirror.parent.mkdir(parents=True, exist_ok=True)
        async with AsyncFileLock(self.mirror.with_suffix(".lock")):
            if not self.mirror.exists():
                new = self.mirror.with_suffix(".new")
                shutil.rmtree(new, ignore_errors=True)
                await self._reach("clone", "--quiet", "--bare", "--template=", "--", self.place, new)
                new.rename(self.mirror)
            if not await self._has(commit):
                wanted = f"{commit}:refs/fetched/{commit}"
                await self._reach(
                    "fetch", "-q", "--no-tags", "--update-shallow", "--", self.place, wanted, at=self.mirror
                )

    async def move(self, branch: str, old: str | None, new: str, source: Path) -> None:
        """Only if it is still at `old`; None stands for a branch that does not exist."""
        ref = f"{_HEADS}{branch}"
        options = ["--quiet", "--no-follow-tags", f"--force-with-lease={ref}:{old or ''}"]
        if self.path:  # whatever the repository's own settings say
            options.append("--receive-pack=git -c receive.denyCurrentBranch=refuse -c receive.autogc=0 receive-pack")
        await self._reach("push", *options, "--", self.place, f"{new}:{ref}", at=source)

    async def _has(self, commit: str) -> bool:
        return self.mirror.exists() and await has_commit(self.mirror, commit, own_repository(self.mirror))

    async def _reach(self, *arguments: str | Path, at: Path | None = None) -> Said:
        try:
            return await git(at or Path("/"), *arguments, variables=own_repository(at) if at else {})
        except GitError as error:
            kind = StepError if self.path else Unreachable
            raise kind(f"repository {self.name!r} ({self.place}): {error}") from None
