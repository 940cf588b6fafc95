"""The client for the ledger in the home. It takes commands, and drives no run."""

import asyncio
import shutil
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from waybill.artifacts.base import MissingArtifact
from waybill.broker.memory import MemoryBroker
from waybill.contracts.errors import NotFound, Unavailable, WaybillError
from waybill.contracts.receipt import RunState
from waybill.core.graph import Graph
from waybill.leases.memory import MemoryLeases
from waybill.ledger import open_database
from waybill.ledger.database import Database
from waybill.operations.access import Projects, local_caller, perform
from waybill.operations.backend import Backend
from waybill.operations.client import Client
from waybill.operations.home import artifacts_of, ledger_file, make_home
from waybill.operations.patience import patiently
from waybill.operations.results import RunResult
from waybill.operations.table import In, Operation, Out
from waybill.operations.team_file import TeamFile
from waybill.orchestrator.service import Orchestrator
from waybill.settings import Settings

OPEN_PATIENCE_SECONDS = 2.0  # SQLite does not wait for another process that is creating the same file


class Undriven(WaybillError):
    """Waiting for this run would never end."""


class LocalClient(Client):
    _minds_drivers = True

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.caller = local_caller(backend.ledger.project)
        self._projects = Projects(backend)

    async def call(self, operation: Operation[In, Out], request: In) -> Out:
        return await perform(self._projects, self.caller, operation, request)

    async def submit(self, graph: Graph, inputs: Mapping[str, Any] | None = None, run_id: str | None = None) -> str:
        return await super().submit(self.backend.plans.keep(graph), inputs, run_id)

    async def upload(self, path: Path, sha256: str) -> None:
        with path.open("rb") as file:
            await asyncio.to_thread(self.backend.artifacts.put, file)

    async def download(self, sha256: str, target: BinaryIO) -> None:
        with await open_artifact(self.backend, sha256) as file:
            await asyncio.to_thread(shutil.copyfileobj, file, target)

    async def _take_over(self, result: RunResult) -> bool:
        if needs_driver(result):
            raise Undriven(f"no process drives run {result.id}; `waybill resume {result.id}` continues it")
        return False


def needs_driver(result: RunResult) -> bool:
    return result.state == RunState.RUNNING or any(each.expires_at <= time.time() for each in result.questions)


async def open_artifact(backend: Backend, sha256: str) -> BinaryIO:
    try:
        return await asyncio.to_thread(backend.artifacts.open, sha256)
    except MissingArtifact as error:
        raise NotFound(str(error)) from None
    except OSError as error:
        raise Unavailable(f"artifact {sha256} cannot be read: {error.strerror}") from None


@asynccontextmanager
async def home_ledger(home: Path, *, create: bool) -> AsyncIterator[Database]:
    """Unless told to `create` it, a home with no ledger reads as an empty one."""
    if create:
        make_home(home)
    location = ledger_file(home) if create or ledger_file(home).exists() else Path(":memory:")
    database = await patiently(partial(open_database, location), OPEN_PATIENCE_SECONDS)
    try:
        yield database
    except NotFound as error:
        if not ledger_file(home).exists():
            error.args = (f"{error}\n{home.absolute()} holds no ledger: go to the run's folder, or set WAYBILL_HOME",)
        raise
    finally:
        await database.close()


@asynccontextmanager
async def local(
    settings: Settings, team_file: TeamFile | None = None, *, create: bool = False
) -> AsyncIterator[LocalClient]:
    """Submitting needs the `team_file`, and `create`."""
    async with home_ledger(settings.home, create=create) as database:
        orchestrator = Orchestrator(
            database,
            MemoryBroker(),
            MemoryLeases(),
            artifacts_of(settings.home),
            lease_seconds=settings.lease_seconds,
            project=settings.project,
            driver=None,
        )
        try:
            yield LocalClient(Backend(orchestrator, settings, team_file))
        finally:
            await orchestrator.close()
