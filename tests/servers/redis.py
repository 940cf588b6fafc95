"""A private Redis. Its append-only file carries the data over a restart; `wipe` loses it."""

import itertools

from tests.servers.container import Container
from tests.servers.ports import LOOPBACK
from tests.servers.processes import Processes
from tests.servers.server import Server
from tests.servers.sources import Package

DATABASES = 256
COMMAND = ("redis-server", "--databases", str(DATABASES), "--appendonly", "yes", "--save", "")


class Redis(Server):
    package = Package("redis-server", "redis-server>=7")

    def __init__(self) -> None:
        super().__init__()
        self._numbers = itertools.cycle(range(1, DATABASES))

    @property
    def url(self) -> str:
        return self._url_of(0)

    def new_database(self) -> str:
        url = self._url_of(next(self._numbers))
        _execute(url, "FLUSHDB")
        return url

    def wipe(self) -> None:
        """Forget every key and every loaded script, as a Redis without a disk does when it restarts."""
        _execute(self.url, "FLUSHALL")
        _execute(self.url, "SCRIPT", "FLUSH")

    def _url_of(self, number: int) -> str:
        return f"redis://{LOOPBACK}:{self.port}/{number}"

    def _probe(self) -> None:
        _execute(self.url, "DBSIZE")

    def _create_container(self) -> Container:
        return Container("redis:8", {6379: self.port}, {}, COMMAND)

    def _spawn(self, host: Processes) -> None:
        host.spawn(*COMMAND, "--bind", LOOPBACK, "--port", str(self.port))


def _execute(url: str, *command: str) -> None:
    import redis

    with redis.Redis.from_url(url, socket_timeout=10) as client:
        client.execute_command(*command)
