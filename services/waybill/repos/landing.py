"""The one thing that Waybill does to a user's checkout, and only when told to: a fast-forward."""

from pathlib import Path

from waybill.contracts.errors import Refused
from waybill.repos.git import GitError, contains, git, has_commit
from waybill.repos.repository import local_path


async def find_checkout(here: Path, place: str, pinned: str) -> Path:
    """The one that the user stands in, if it is of this repository; or else the repository's own folder."""
    for folder in filter(None, (here, local_path(place, here))):
        try:
            await git(folder, "cat-file", "-e", pinned)
            return Path((await git(folder, "rev-parse", "--show-toplevel")).text)
        except GitError:
            continue
    raise Refused(f"{here} is no checkout of {place} that has commit {pinned[:12]}; go to one, or pull first")


async def check_landing(checkout: Path, place: str, pinned: str, commit: str, branch: str) -> str:
    """The branch that is checked out, if it can be moved to the commit."""
    current = (await git(checkout, "symbolic-ref", "--quiet", "--short", "HEAD", may_end_with=1)).text
    if not current:
        raise Refused(f"{checkout} is on no branch; switch to the one that is to get the work")
    if changed := (await git(checkout, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")).fields:
        raise Refused(f"{checkout} has changes that are not committed, such as {changed[0][3:]}; commit or stash them")
    if not await has_commit(checkout, commit):
        await git(checkout, "fetch", "--quiet", "--no-tags", "--", place, commit)
    if not await contains(checkout, "HEAD", pinned):
        raise Refused(f"{current} lacks commit {pinned[:12]}, from which the run started; switch branch, or pull")
    if not (await contains(checkout, commit, "HEAD") or await contains(checkout, "HEAD", commit)):
        raise Refused(
            f"{current} has commits that the run has not seen, so the two were never checked together. "
            f"To merge them yourself: git merge {commit[:12]}    # the run's {branch}"
        )
    return current


async def fast_forward(checkout: Path, commit: str) -> int:
    """How many commits it gained."""
    gained = int((await git(checkout, "rev-list", "--count", f"HEAD..{commit}")).text)
    await git(checkout, "merge", "--quiet", "--ff-only", "--no-overwrite-ignore", commit)
    return gained
