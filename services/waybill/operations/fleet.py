"""A fleet's orchestrator, on PostgreSQL, RabbitMQ and Redis."""

import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from waybill.artifacts.bucket import ArtifactBucket
from waybill.broker.rabbitmq import RabbitBroker
from waybill.contracts.errors import Refused
from waybill.contracts.team import Team
from waybill.leases.redis import RedisLeases
from waybill.ledger.database import Database
from waybill.ledger.migrate import migrate
from waybill.ledger.origin import read_origin
from waybill.ledger.postgres import PostgresDatabase
from waybill.logs import log
from waybill.operations.backend import Backend
from waybill.operations.home import artifacts_of, make_home
from waybill.operations.patience import patiently
from waybill.operations.restoring import check_continuity
from waybill.operations.sharing import sign_store
from waybill.orchestrator.service import Orchestrator
from waybill.settings import Settings

_BAD_URL = (
    "WAYBILL_DATABASE_URL must look like postgresql://LOGIN:PASSWORD@HOST:5432/DATABASE, "
    "with any of / ? # @ in the password percent-encoded"
)


def fleet_database(settings: Settings) -> Database:
    if not settings.database_url.startswith(("postgresql://", "postgres://")):
        raise Refused(_BAD_URL)
    return PostgresDatabase(settings.database_url)


async def bring_up_to_date(database: Database, *, may_create: bool = True) -> None:
    try:
        await migrate(database, may_create=may_create)
    except ValueError:  # from the driver's reading of the URL, and it may quote the password
        raise Refused(_BAD_URL) from None


@asynccontextmanager
async def fleet_backend(settings: Settings) -> AsyncIterator[Backend]:
    """Connects to nothing yet: see `prepare`."""
    settings.require("orchestrator", "database_url", "broker_url", "redis_url", "token")
    database = fleet_database(settings)
    broker, leases = RabbitBroker(settings.broker_url), RedisLeases(settings.redis_url)
    home, bucket_url = settings.home, settings.artifacts_url
    artifacts = ArtifactBucket(bucket_url, home) if bucket_url else artifacts_of(home)
    make_home(home)
    async with AsyncExitStack() as stack:
        for server in (database, broker, leases):
            stack.push_async_callback(server.close)
        orchestrator = Orchestrator(
            database,
            broker,
            leases,
            artifacts,
            lease_seconds=settings.lease_seconds,
            project=settings.project,
        )
        yield Backend(orchestrator, settings)


async def prepare(backend: Backend, team: Team | None) -> None:
    """Waits for the servers, brings the schema up to date, and applies the team if it is new since the last start."""
    broker = backend.orchestrator.broker
    assert isinstance(broker, RabbitBroker)

    async def once() -> None:
        await bring_up_to_date(backend.ledger.database)
        await check_continuity(backend.ledger.database, backend.settings.home)
        await sign_store(backend)
        if team is not None:
            await backend.ledger.teams.apply(team, time.time(), at_start=True)
        await broker.claim((await read_origin(backend.ledger.database)).id)

    await patiently(once, tell=lambda error: log().warning("waiting for a server", cause=str(error)))
