"""Where a long-lived client, such as an MCP session, sends its operations, and who drives the runs that it starts."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from waybill.files import load_team, parse_plan
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.connecting import connect
from waybill.operations.embedded import EmbeddedClient, embedded
from waybill.operations.local import LocalClient, local
from waybill.operations.requests import Nothing
from waybill.operations.team_file import TeamFile
from waybill.settings import Settings


class Workplace:
    """At a server, which drives every run."""

    def __init__(self, client: Client, settings: Settings) -> None:
        self.client = client
        self.settings = settings

    async def submit(self, plan: dict[str, Any], inputs: dict[str, Any], run_id: str | None) -> str:
        run_id = await self.client.submit(parse_plan(plan), inputs, run_id)
        await self.drive(run_id)
        return run_id

    async def drive(self, run_id: str, *, only_own: bool = False) -> bool:
        """See to it that some process drives the run. False if it cannot, or if the run is not its `own`."""
        return False


class _AtHome(Workplace):
    """It leaves runs to `waybill up`, which outlasts it. With none, it starts an embedded runtime when it needs one."""

    def __init__(self, client: LocalClient, team_file: TeamFile, stack: AsyncExitStack) -> None:
        super().__init__(client, client.backend.settings)
        self._backend = client.backend
        self._team_file = team_file
        self._stack = stack
        self._runtime: asyncio.Task[EmbeddedClient] | None = None
        self._own: set[str] = set()

    async def drive(self, run_id: str, *, only_own: bool = False) -> bool:
        backend = self._backend
        run = await backend.ledger.history.run(run_id)
        if run.team_file != backend.team_name or (only_own and run_id not in self._own):
            return False
        self._own.add(run_id)
        if backend.is_undriven(run) and backend.team_name not in set(backend.drivers.served_teams()):
            if self._runtime is None or (self._runtime.done() and self._runtime.exception()):
                # In a task of its own, since the tool call that needs it may be cancelled.
                starting = self._stack.enter_async_context(embedded(backend.settings, self._team_file, needed=()))
                self._runtime = asyncio.create_task(starting)
            await (await asyncio.shield(self._runtime)).drive(run_id)
        return True


@asynccontextmanager
async def workplace(settings: Settings, team_path: Path) -> AsyncIterator[Workplace]:
    async with AsyncExitStack() as stack:
        if settings.api_url():
            client = await stack.enter_async_context(connect(settings))
            project = (await client.call(table.WHOAMI, Nothing())).project  # the token may be what names it
            yield Workplace(client, settings.model_copy(update={"project": project}))
        else:
            team_file = TeamFile(load_team(team_path), team_path)
            yield _AtHome(await stack.enter_async_context(local(settings, team_file, create=True)), team_file, stack)
