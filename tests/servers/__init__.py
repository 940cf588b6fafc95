"""Private RabbitMQ, PostgreSQL and Redis servers on loopback, for tests, benchmarks and the soak.

They run in containers where a Docker engine answers, else from the machine's binaries, else from conda-forge's.
`WAYBILL_TEST_SERVERS=docker|system|conda` forces one source.
"""

from tests.servers.environment import clean_environment
from tests.servers.postgres import Postgres
from tests.servers.proxy import Proxy
from tests.servers.rabbitmq import RabbitMQ
from tests.servers.redis import Redis

__all__ = ["Postgres", "Proxy", "RabbitMQ", "Redis", "clean_environment"]
