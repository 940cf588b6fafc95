"""The servers that the fleet and the peers share."""

from contextlib import ExitStack
from functools import cached_property

from tests.servers import Postgres, RabbitMQ, Redis
from tests.servers.sources import run_to_end


class Servers(ExitStack):
    """One whose URL is not given is started at its first use, and gives each user an empty database or vhost."""

    def __init__(self, database_url: str | None, broker_url: str | None, redis_url: str | None) -> None:
        super().__init__()
        self._given = {"database": database_url, "broker": broker_url, "redis": redis_url}
        self.versions: dict[str, str] = {}

    def database_url(self) -> str:
        url = self._given["database"] or self._postgres.new_database()
        self._note("PostgreSQL", "database", run_to_end(_postgres_version(url)))
        return url

    def broker_url(self) -> str:
        url = self._given["broker"] or self._rabbitmq.new_vhost()
        self._note("RabbitMQ", "broker", run_to_end(_rabbitmq_version(url)))
        return url

    def redis_url(self) -> str:
        import redis

        url = self._given["redis"] or self._redis.new_database()
        with redis.Redis.from_url(url) as client:
            self._note("Redis", "redis", client.info("server")["redis_version"])
        return url

    def fleet_urls(self) -> tuple[str, str, str]:
        return self.database_url(), self.broker_url(), self.redis_url()

    def _note(self, name: str, role: str, version: str) -> None:
        self.versions[name] = version + (" (already running)" if self._given[role] else "")

    @cached_property
    def _postgres(self) -> Postgres:
        return self.enter_context(Postgres())

    @cached_property
    def _rabbitmq(self) -> RabbitMQ:
        return self.enter_context(RabbitMQ())

    @cached_property
    def _redis(self) -> Redis:
        return self.enter_context(Redis())


async def _postgres_version(url: str) -> str:
    """With the settings that decide whether a commit reaches the disk."""
    import asyncpg

    connection = await asyncpg.connect(url)
    try:
        names = ("server_version", "fsync", "synchronous_commit")
        version, fsync, commit = [await connection.fetchval("SELECT current_setting($1)", name) for name in names]
    finally:
        await connection.close()
    return f"{version.split()[0]} (fsync={fsync}, synchronous_commit={commit})"


async def _rabbitmq_version(url: str) -> str:
    import aiormq

    connection = await aiormq.connect(url)
    try:
        return str(connection.server_properties["version"])
    finally:
        await connection.close()
