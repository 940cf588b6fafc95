"""`waybill up`, on the test's own event loop."""

import asyncio
import socket
from contextlib import asynccontextmanager

from waybill.api.server import serving
from waybill.api.service import Service
from waybill.files import parse_plan, parse_team
from waybill.operations import table
from waybill.operations.access import Projects
from waybill.operations.embedded import embedded
from waybill.operations.requests import ReceiptsRequest, StatusRequest
from waybill.operations.team_file import TeamFile
from waybill.settings import Settings

from tests.cli.support import TOKEN
from tests.waiting import first_true


def team_file(project, team):
    return TeamFile(parse_team(team), project.folder / project.write("waybill.yaml", team))


@asynccontextmanager
async def up(project, team, plans=None, port=0):
    """Yields its client, which has the `url`."""
    started = asyncio.Event()
    started.set()
    graphs = {name: parse_plan(plan) for name, plan in (plans or {}).items()}
    with socket.create_server(("127.0.0.1", port)) as listener:
        async with (
            embedded(Settings(home=project.home), team_file(project, team), needed=()) as client,
            serving(Service(Projects(client.backend), TOKEN, started, a2a_plans=graphs), listener) as client.url,
        ):
            adopting = asyncio.create_task(client.adopt_all())
            try:
                yield client
            finally:
                adopting.cancel()


async def until(probe):
    return await first_true(probe, 60)


async def status(client, run_id):
    return await client.call(table.STATUS, StatusRequest(run_id=run_id))


async def receipts(client, run_id):
    return (await client.call(table.RECEIPTS, ReceiptsRequest(run_id=run_id))).receipts
