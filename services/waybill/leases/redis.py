"""The fleet's heartbeats. For each project, a hash of them by worker, and a sorted set of when each lapses."""

import asyncio
import math
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from waybill.contracts.errors import Refused, Unavailable
from waybill.contracts.heartbeat import Heartbeat

_PATIENCE_SECONDS = 1.0
_SILENCE_SECONDS = 2.0  # after which a connection is replaced
_CONNECT_SECONDS = 35.0  # longer than a resolver takes to give up

# Only Redis's clock is read, so the workers' and the orchestrators' need not agree.
_PRUNE = """
local beats, lapses = KEYS[1], KEYS[2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
for _, worker in ipairs(redis.call('ZRANGEBYSCORE', lapses, '-inf', now)) do
    redis.call('HDEL', beats, worker)
    redis.call('ZREM', lapses, worker)
end
"""
_BEAT = f"""{_PRUNE}
local worker, heartbeat, keep = ARGV[1], ARGV[2], tonumber(ARGV[3])
redis.call('HSET', beats, worker, heartbeat)
redis.call('ZADD', lapses, now + keep, worker)
for _, key in ipairs(KEYS) do
    if redis.call('PTTL', key) < keep then redis.call('PEXPIRE', key, keep) end
end
"""
_READ = f"{_PRUNE} return redis.call('HVALS', beats)"


class RedisLeases:
    def __init__(self, url: str) -> None:
        try:
            # The one retry replaces a pooled connection that a restart has broken.
            self._redis = Redis.from_url(
                url.strip(),
                retry=Retry(NoBackoff(), 1),
                socket_connect_timeout=_CONNECT_SECONDS,
                socket_timeout=_SILENCE_SECONDS,
            )
            # redis-py would take a path that is no number as database 0, and meet an unknown option only in use.
            if not re.fullmatch(r"/?\d*/?", (parts := urlsplit(url.strip())).path) and parts.scheme != "unix":
                raise ValueError
            self._redis.connection_pool.make_connection()  # type: ignore[no-untyped-call]
        except (ValueError, TypeError):
            raise Refused(
                "the Redis URL must look like redis://:PASSWORD@HOST:6379/0, "
                "with any of / ? # @ in the password percent-encoded"
            ) from None
        self._turn = asyncio.Lock()
        self._call: asyncio.Task[Any] | None = None

    async def beat(self, heartbeat: Heartbeat, keep_seconds: float) -> None:
        keep_milliseconds = math.ceil(keep_seconds * 1000)
        await self._run(_BEAT, heartbeat.project, heartbeat.worker, heartbeat.model_dump_json(), keep_milliseconds)

    async def read(self, project: str) -> list[Heartbeat]:
        heartbeats = []
        for entry in await self._run(_READ, project):
            with suppress(ValidationError):
                heartbeats.append(Heartbeat.model_validate_json(entry))
        return [heartbeat for heartbeat in heartbeats if heartbeat.project == project]

    async def ping(self, project: str) -> None:
        """With only what a worker's login may do too."""
        await self._run(_PRUNE, project)

    async def _run(self, script: str, project: str, *arguments: str | int) -> Any:
        """A slow call is left to finish, and the next waits for it.

        Were it cancelled, a slow resolver would never let it connect, and its look-ups would starve all others.
        """
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS), self._turn:
                if self._call:
                    await asyncio.wait([self._call])
                self._call = asyncio.create_task(self._eval(script, project, *arguments))
                answer = await asyncio.shield(self._call)
        except TimeoutError:
            raise Unavailable(f"Redis did not answer within {_PATIENCE_SECONDS:g} s") from None
        if isinstance(answer, Unavailable):
            raise answer
        return answer

    async def _eval(self, script: str, project: str, *arguments: str | int) -> Any:
        """The failure is returned, as its caller may have given up."""
        keys = f"waybill:{project}:heartbeats", f"waybill:{project}:lapses"
        try:
            # The script itself rather than its hash, which a restarted Redis would not know.
            return await self._redis.eval(script, len(keys), *keys, *arguments)
        except (RedisError, OSError) as error:
            return Unavailable(f"cannot use Redis: {error}")

    async def close(self) -> None:
        if self._call:
            self._call.cancel()
            await asyncio.wait([self._call])
        await self._redis.aclose()
