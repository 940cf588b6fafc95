"""Fixtures for the whole suite. Each server starts at its first use, once in each pytest process."""

import gc
import os
import socket
import time
from types import SimpleNamespace

import pytest

from tests.cli.support import project_in
from tests.servers import Postgres, RabbitMQ, Redis
from tests.servers.environment import is_private

gc.set_threshold(50_000)  # as in the `waybill` command; at the default, the libraries are visited over and over


@pytest.fixture(scope="session", autouse=True)
def no_private_variables():
    """Session-wide, so that fixtures of every scope are covered."""
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(is_private, list(os.environ)):
            patch.delenv(name)
        yield


@pytest.fixture
def project(tmp_path_factory):
    with project_in(tmp_path_factory) as project:
        yield project


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def rabbitmq():
    with RabbitMQ() as server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    with Redis() as server:
        yield server


# These call `start`, which does nothing to a running server, so that a test which fails with one down fails alone.


@pytest.fixture
def database_url(postgres):
    url = postgres.start().new_database()
    yield url
    postgres.start().drop_database(url)


@pytest.fixture
def broker_url(rabbitmq):
    url = rabbitmq.start().new_vhost()
    yield url
    rabbitmq.start().delete_vhost(url)


@pytest.fixture
def redis_url(redis_server):
    return redis_server.start().new_database()


@pytest.fixture
def slow_resolver(monkeypatch):
    """Its `name` is found to be loopback, after `seconds`."""
    resolver, look_up = SimpleNamespace(name="slow.invalid", seconds=0.5, asked=0), socket.getaddrinfo

    def slowly(host, *arguments, **options):
        if host == resolver.name:
            resolver.asked += 1
            time.sleep(resolver.seconds)
            host = "127.0.0.1"
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", slowly)
    return resolver
