"""The fleet's heartbeats. For each project, a hash of them by worker, and a sorted set of when each lapses."""

import asyncio
import math
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from waybill.contracts.errors import Refused, Unavailable
from waybill.contracts.heartbeat import Heartbeat

_PATIENCE_SECONDS = 1.0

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
            self._redis = Redis.from_url(url.strip(), retry=Retry(NoBackoff(), 1))
        except ValueError:
            raise Refused(
                "the Redis URL must look like redis://:PASSWORD@HOST:6379/0, "
                "with any of / ? # @ in the password percent-encoded"
            ) from None

    async def beat(self, heartbeat: Heartbeat, keep_seconds: float) -> None:
        keep_milliseconds = math.ceil(keep_seconds * 1000)
        await self._run(_BEAT, heartbeat.project, heartbeat.worker, heartbeat.model_dump_json(), keep_milliseconds)

    async def read(self, project: str) -> list[Heartbeat]:
        heartbeats = []
        for entry in await self._run(_READ, project):
            with suppress(ValidationError):
                heartbeats.append(Heartbeat.model_validate_json(entry))
        return [heartbeat for heartbeat in heartbeats if heartbeat.project == project]

    async def _run(self, script: str, project: str, *arguments: str | int) -> Any:
        """Sends the script itself rather than its hash, which a restarted Redis would not know."""
        keys = f"waybill:{project}:heartbeats", f"waybill:{project}:lapses"
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await self._redis.eval(script, len(keys), *keys, *arguments)
        except TimeoutError:
            raise Unavailable(f"Redis did not answer within {_PATIENCE_SECONDS:g} s") from None
        except (RedisError, OSError) as error:
            raise Unavailable(f"cannot use Redis: {error}") from None

    async def close(self) -> None:
        await self._redis.aclose()
