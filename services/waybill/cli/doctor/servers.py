"""The servers that the settings name. Each is only read."""

import asyncio
import os
from collections.abc import Awaitable, Callable

from waybill.cli.doctor import Result
from waybill.contracts.errors import Unavailable, WaybillError
from waybill.operations import table
from waybill.operations.connecting import connect
from waybill.operations.requests import ListRequest
from waybill.settings import Settings, variable

_PATIENCE_SECONDS = 15


async def examine_servers(settings: Settings) -> list[Result]:
    probes: dict[str, tuple[str, Callable[[Settings], Awaitable[list[str]]]]] = {
        "url": ("orchestrator", _orchestrator),
        "database_url": ("PostgreSQL", _postgres),
        "broker_url": ("RabbitMQ", _rabbitmq),
        "redis_url": ("Redis", _redis),
    }
    asked = [_probe(settings, name, *probe) for name, probe in probes.items() if getattr(settings, name)]
    found = [result for results in await asyncio.gather(*asked) for result in results]
    return [_home(settings), *(found or [Result("ok", "servers", "none is set, so runs are embedded")])]


def _home(settings: Settings) -> Result:
    nearest = next(path for path in (settings.home, *settings.home.parents) if path.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        return Result("ok", "home", str(settings.home))
    return Result("problem", "home", f"{nearest} is not a folder that can be written to; set WAYBILL_HOME to one")


async def _probe(
    settings: Settings, name: str, subject: str, probe: Callable[[Settings], Awaitable[list[str]]]
) -> list[Result]:
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            warnings = await probe(settings)
    except (Unavailable, TimeoutError) as error:
        return [
            Result("problem", subject, f"{str(error) or 'it does not answer'}; start it, or correct {variable(name)}")
        ]
    except WaybillError as error:
        return [Result("problem", subject, str(error))]
    return [
        Result("ok", subject, "it answers, and takes the login"),
        *(Result("warning", subject, it) for it in warnings),
    ]


async def _orchestrator(settings: Settings) -> list[str]:
    async with connect(settings) as client:
        found = await client.call(table.OVERVIEW, ListRequest(limit=1))
    dead = [f"there are {found.dead_letters} dead letters; see `waybill dead list`"] * bool(found.dead_letters)
    return [*filter(None, (agent.warning for agent in found.agents.values())), *dead]


async def _postgres(settings: Settings) -> list[str]:
    from waybill.ledger.postgres import PostgresDatabase

    database = PostgresDatabase(settings.database_url)
    try:
        async with database.reading() as session:
            await session.fetch("SELECT 1")
    finally:
        await database.close()
    return []


async def _rabbitmq(settings: Settings) -> list[str]:
    from waybill.broker.rabbitmq import RabbitBroker

    broker = RabbitBroker(settings.broker_url)
    try:
        await broker.ping()
    finally:
        await broker.close()
    return []


async def _redis(settings: Settings) -> list[str]:
    from waybill.leases.redis import RedisLeases

    leases = RedisLeases(settings.redis_url)
    try:
        await leases.ping(settings.project)
    finally:
        await leases.close()
    return []
