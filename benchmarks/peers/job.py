"""What the peers' programs share. Each starts in a temporary folder, with its job in a variable."""

import asyncio
import json
import os
import subprocess
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.peers.catalog import PEERS
from benchmarks.workloads import System, Work, measure

JOB: dict[str, Any] = json.loads(os.environ["PEER_JOB"])
START_SECONDS = 90
Result = TypeVar("Result")


async def report(system: System) -> None:
    figures = await measure(system, Work(**JOB["work"]))
    package = PEERS[JOB["name"]].requirements[0].partition("[")[0]
    versions = {package: version(package)}
    if server := JOB.get("server"):
        name, _, number = subprocess.check_output([server, "--version"], text=True).strip().partition(" ")
        versions[name] = number.removeprefix("version ")
    Path("result.json").write_text(json.dumps({"figures": figures, "versions": versions}))


@contextmanager
def process(*command: str, **variables: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, env=os.environ | variables) as child:
        try:
            yield child
        finally:
            child.terminate()
            try:
                child.wait(15)
            except subprocess.TimeoutExpired:
                child.kill()


async def once_ready(attempt: Callable[[], Awaitable[Result]], *needed: subprocess.Popen[bytes]) -> Result:
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            return await attempt()
        except Exception:
            if time.monotonic() > deadline or any(child.poll() is not None for child in needed):
                raise
        await asyncio.sleep(0.2)
