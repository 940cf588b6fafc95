"""Where a server comes from: a Docker engine, the machine's binaries, or conda-forge."""

import asyncio
import functools
import os
import re
import shutil
import sys
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

SOURCES = ("docker", "system", "conda")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Package:
    program: str
    conda_spec: str
    # Globs below /, tried before PATH: Debian keeps the real programs there, and only root's wrappers on PATH.
    system_folders: tuple[str, ...] = ()
    conda_folder: str = "bin"


def choose_source(package: Package) -> str:
    if _named_folders(package):
        return "system"
    forced = os.environ.get("WAYBILL_TEST_SERVERS")
    if forced in SOURCES:
        return forced
    if forced:
        raise ValueError(f"WAYBILL_TEST_SERVERS is {forced!r}; set it to one of {', '.join(SOURCES)}, or unset it")
    if _docker_answers():
        return "docker"
    return "system" if _find_on_machine(package) else "conda"


def program_folders(package: Package, source: str) -> list[Path]:
    """The folder of the server's programs, then those of the programs that they call."""
    if named := _named_folders(package):
        return named
    if source == "conda":
        prefix = _install(package)
        return [prefix / package.conda_folder, prefix / "bin"]
    if folder := _find_on_machine(package):
        return [folder]
    raise RuntimeError(f"{package.program} is not on this machine; install it, or set WAYBILL_TEST_SERVERS=conda")


def _named_folders(package: Package) -> list[Path]:
    """Those of WAYBILL_TEST_PATH, if one of them has the server."""
    folders = [Path(each) for each in os.environ.get("WAYBILL_TEST_PATH", "").split(os.pathsep) if each]
    return folders if any((folder / package.program).exists() for folder in folders) else []


def run_to_end(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """`asyncio.run` for callers that may be inside an event loop themselves."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


@functools.cache
def _docker_answers() -> bool:
    import docker

    try:
        with closing(docker.from_env(timeout=5)) as client:
            return bool(client.ping())
    except (docker.errors.DockerException, OSError):
        return False


def _find_on_machine(package: Package) -> Path | None:
    for pattern in package.system_folders:
        if found := sorted(Path("/").glob(f"{pattern}/{package.program}")):
            return found[-1].parent
    on_path = shutil.which(package.program)
    return Path(on_path).parent if on_path else None


def _cache_folder() -> Path:
    if os.geteuid() == 0:
        # Root runs PostgreSQL as another user, who cannot read root's home folder.
        return Path("/var/cache/waybill-test-servers")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "waybill-test-servers"


def _install(package: Package) -> Path:
    cache = _cache_folder()
    cache.mkdir(parents=True, exist_ok=True)
    prefix = cache / re.sub(r"\W+", "-", package.conda_spec).strip("-")
    complete = prefix / ".complete"
    with FileLock(cache / "install.lock"):
        if not complete.exists():
            print(f"Installing {package.conda_spec} from conda-forge into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            run_to_end(_solve_and_install(package.conda_spec, prefix))
            complete.touch()
    return prefix


async def _solve_and_install(spec: str, prefix: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
