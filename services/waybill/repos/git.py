"""Running git."""

import asyncio
import os
import re
import signal
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from waybill.agents.environment import WORKER_LOGIN
from waybill.contracts.errors import StepError

MIN_VERSION = "2.38"  # for `merge-tree --write-tree`

# Set for a hook or an alias, these would point git at the caller's repository.
_LOCAL = "GIT_(DIR|COMMON_DIR|WORK_TREE|INDEX_FILE|OBJECT_DIRECTORY)"
# An agent can read a running git's environment. A credential helper may need any other variable.
_WITHHELD = re.compile(rf"{_LOCAL}|{WORKER_LOGIN.pattern}|\w*_API_KEY")
_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
# Not the loop's own subprocesses, for which uvloop copies the worker; nor its few threads, which a fetch would hold.
_waiters = ThreadPoolExecutor(1_000, "waybill-git")


class GitError(StepError):
    pass


class Said(NamedTuple):
    status: int
    data: bytes

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace").strip()

    @property
    def fields(self) -> list[str]:
        """Of output that was asked for with -z."""
        return self.data.decode(errors="backslashreplace").split("\0")[:-1]


async def git(
    folder: Path,
    *arguments: str | Path,
    given: bytes = b"",
    to: BinaryIO | None = None,
    variables: Mapping[str, str] = {},
    may_end_with: int = 0,
) -> Said:
    """Raises GitError, with git's own words, for any other status than 0 and `may_end_with`."""
    environment = {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}
    try:
        process = subprocess.Popen(
            ["git", "-C", folder, *arguments],
            stdin=subprocess.PIPE,
            stdout=to or subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment | _VARIABLES | dict(variables),
            start_new_session=True,  # with no terminal, ssh cannot wait for a password
        )
    except OSError as error:
        raise GitError(f"git cannot be started ({error}); repositories need git {MIN_VERSION} or newer") from None
    ending = asyncio.wrap_future(_waiters.submit(process.communicate, given))
    try:
        data, complaint = await asyncio.shield(ending)
    except asyncio.CancelledError:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)  # it removes its lock files on this signal
        await asyncio.wait([ending])
        raise
    if process.returncode not in (0, may_end_with):
        raise GitError(f"git {arguments[0]}: {Said(0, complaint).text or f'exit status {process.returncode}'}")
    return Said(process.returncode or 0, data or b"")


async def has_commit(folder: Path, commit: str, variables: Mapping[str, str] = {}) -> bool:
    return not (await git(folder, "cat-file", "-e", commit, variables=variables, may_end_with=1)).status


async def contains(folder: Path, commit: str, ancestor: str, variables: Mapping[str, str] = {}) -> bool:
    asked = ("merge-base", "--is-ancestor", ancestor, commit)
    return not (await git(folder, *asked, variables=variables, may_end_with=1)).status


def settings(values: Mapping[str, str]) -> dict[str, str]:
    """As variables, after any that the worker was given. They outrank every file of settings."""
    first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(values))}
    for number, (key, value) in enumerate(values.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def own_repository(git_dir: Path, more: Mapping[str, str] = {}) -> dict[str, str]:
    """For one that Waybill keeps: the user's global hooks and upkeep are not meant for it."""
    quiet = {"core.hooksPath": os.devnull, "core.fsmonitor": "false", "gc.auto": "0", "maintenance.auto": "false"}
    quiet["submodule.recurse"] = "false"
    # Objects then arrive as one pack, so whoever finds a commit finds all that it needs.
    whole = {"fetch.unpackLimit": "1", "core.splitIndex": "false"}
    return settings({**quiet, **whole, **more}) | {"GIT_DIR": str(git_dir), "GIT_LFS_SKIP_SMUDGE": "1"}
