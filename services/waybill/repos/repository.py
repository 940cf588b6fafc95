"""One of the team's repositories, and this machine's mirror of it."""

import posixpath
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from filelock import AsyncFileLock

from waybill.contracts.commits import Pin
from waybill.contracts.errors import StepError, nearest
from waybill.contracts.team import RepoSpec
from waybill.contracts.values import digest
from waybill.repos.git import GitError, Said, git, has_commit, own_repository

_HEADS = "refs/heads/"
_SERVER = re.compile(r"\w+://[^/]*|[^/]+:")
_first_commits: dict[Path, str] = {}  # to find one walks the whole history


class Unreachable(StepError):
    """The repository's server may answer later."""


def local_path(url: str, team_folder: Path) -> Path | None:
    if url.startswith("file://"):
        return Path(unquote(url.removeprefix("file://"))).resolve()
    return None if _SERVER.match(url) else (team_folder / Path(url).expanduser()).resolve()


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
        self._team_folder = team_folder
        self._home = home
        self._refusal: str | None = None

    async def pin(self) -> Pin:
        branch = self.spec.branch
        listed = await self._listed(_HEADS + branch if branch else "HEAD")
        if not listed:
            lines = (await self._reach("ls-remote", "--heads", "--", self.place)).text.splitlines()
            known = [line.partition(_HEADS)[2] for line in lines]
            lack = f"branch {branch!r}{nearest(branch, known)}" if branch else "commit"
            raise StepError(f"repository {self.name!r} ({self.place}) has no {lack}")
        *links, commit = listed
        current = links[0].removeprefix(f"ref: {_HEADS}") if links else None
        return Pin(commit=commit, place=self.place, branch=branch or current)

    async def tip(self, branch: str) -> str | None:
        return listed[-1] if (listed := await self._listed(_HEADS + branch)) else None

    async def _listed(self, ref: str) -> list[str]:
        """What it links to, if it is symbolic, and then its commit."""
        lines = (await self._reach("ls-remote", "--symref", "--", self.place, ref)).text.splitlines()
        return [line.partition("\t")[0] for line in lines if line.endswith(f"\t{ref}")]

    async def checkout(self) -> Path | None:
        """Its own folder; or, if it is on a server, the clone of it in which the team file lies."""
        if self.path:
            return self.path
        folder = self._team_folder
        with suppress(GitError):  # it may be in no repository
            if folder not in _first_commits:
                _first_commits[folder] = (
                    await git(folder, "rev-list", "--max-parents=0", "--first-parent", "HEAD")
                ).text
            if await self._has(_first_commits[folder]):
                return Path((await git(folder, "rev-parse", "--show-toplevel")).text)
        return None

    def submodule(self, path: str, url: str) -> "Repository":
        """The user's own clone of it, if there is one, since that has the commits that they have not pushed."""
        if self.path and (self.path / path / ".git").exists():
            url = str(self.path / path)
        elif url.startswith(("./", "../")):
            server = _SERVER.match(self.place)
            start = server.end() if server else 0
            url = self.place[:start] + posixpath.normpath(f"{self.place[start:]}/{url}")
        spec = self.spec.model_copy(update={"url": url})
        inner = Repository(f"{self.name}/{path}", spec, self._team_folder, self._home)
        if not url:
            inner._refusal = ".gitmodules gives it no url"
        elif inner.path and not self.path:  # as git does, or a server's repository could read this machine's
            inner._refusal = f"its url in .gitmodules is a path on this machine, {url}"
        return inner

    def fills(self, path: str, declared: Mapping[str, str]) -> bool:
        """Whether worktrees get this submodule: as the user's checkout has it, or else as a recursive clone would."""
        if not self.spec.submodules:
            return False
        if self.path and (self.path / ".git").exists():
            return (self.path / path / ".git").exists()
        return "url" in declared and declared.get("update") != "none"

    async def checked_out(self) -> set[str]:
        """A server refuses by itself to move such a branch."""
        return await checked_out_branches(self.path) if self.path else set()

    async def fetch(self, commit: str) -> None:
        if self._refusal:
            raise StepError(f"repository {self.name!r} is not fetched: {self._refusal}")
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

    def failure(self, cause: str) -> StepError:
        return (StepError if self.path else Unreachable)(f"repository {self.name!r} ({self.place}): {cause}")

    async def _has(self, commit: str) -> bool:
        return self.mirror.exists() and await has_commit(self.mirror, commit, own_repository(self.mirror))

    async def _reach(self, *arguments: str | Path, at: Path | None = None) -> Said:
        try:
            return await git(at or Path("/"), *arguments, variables=own_repository(at) if at else {})
        except GitError as error:
            raise self.failure(str(error)) from None
