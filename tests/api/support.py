"""The API of an embedded runtime, served on loopback from the test's own event loop."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager
from types import SimpleNamespace

import httpx
from waybill.api.server import listen, serving
from waybill.api.service import Service
from waybill.broker.memory import MemoryBroker
from waybill.files import parse_team
from waybill.leases.memory import MemoryLeases
from waybill.ledger import open_database
from waybill.operations.access import Projects
from waybill.operations.backend import Backend
from waybill.operations.embedded import embedded
from waybill.operations.home import artifacts_of
from waybill.operations.remote import remote
from waybill.operations.team_file import TeamFile
from waybill.orchestrator.service import Orchestrator
from waybill.settings import Settings

from tests.cli.support import TOKEN, project_in, team


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@asynccontextmanager
async def api_of(projects, a2a_plans=None):
    """`http` and `remote` hold the operator's token."""
    started = asyncio.Event()
    started.set()
    service = Service(projects, TOKEN, started, a2a_plans=a2a_plans or {})
    with listen(Settings(listen="127.0.0.1:0")) as listener:
        async with (
            serving(service, listener) as url,
            httpx.AsyncClient(base_url=url, headers=bearer(TOKEN), trust_env=False, timeout=60) as http,
            remote(url, TOKEN) as client,
        ):
            yield SimpleNamespace(url=url, http=http, remote=client, service=service, is_fleet=projects.main.is_fleet)


@asynccontextmanager
async def served(tmp_path_factory, a2a_plans=None, **teams):
    """One project for each team; the first is the main one, and `embedded` is its client."""
    with project_in(tmp_path_factory) as folder:
        async with AsyncExitStack() as stack:
            clients = []
            for project, data in teams.items():
                team_file = TeamFile(parse_team(data), folder.folder / "waybill.yaml")
                settings = Settings(home=folder.home, project=project)
                clients.append(await stack.enter_async_context(embedded(settings, team_file, needed=())))
            api = await stack.enter_async_context(api_of(Projects(*(client.backend for client in clients)), a2a_plans))
            api.embedded, api.folder = clients[0], folder
            yield api


async def post(api, operation, token=TOKEN, status=200, project=None, **body):
    headers = bearer(token) | ({"Waybill-Project": project} if project else {})
    response = await api.http.post(f"/v1/{operation}", json=body, headers=headers)
    assert response.status_code == status, response.text
    return response.json()


async def read_events(response):
    """Each server-sent event that has data, as its fields."""
    fields = {}
    async for line in response.aiter_lines():
        if line:
            name, _, value = line.partition(": ")
            fields[name] = json.loads(value) if name == "data" else value
            continue
        if "data" in fields:
            yield fields
        fields = {}


@asynccontextmanager
async def on_postgres(url, home):
    """A fleet's orchestrator with no worker, so its plans have only steps for people. Its broker is in process."""
    database = await open_database(url)
    orchestrator = Orchestrator(database, MemoryBroker(), MemoryLeases(), artifacts_of(home), lease_seconds=10)
    try:
        async with orchestrator.running(), api_of(Projects(Backend(orchestrator, Settings(home=home)))) as api:
            yield api
    finally:
        await database.close()


def on_either_database(request):
    """For a fixture whose `param` is "sqlite" or "postgres"."""
    fixture = request.getfixturevalue
    if request.param == "sqlite":
        return served(fixture("tmp_path_factory"), default=team("echo"))
    return on_postgres(fixture("database_url"), fixture("tmp_path"))
