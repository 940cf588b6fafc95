"""A private PostgreSQL, as durable as a stock one: fsync and synchronous commit stay on."""

import secrets
import signal
from urllib.parse import urlsplit

from tests.servers.container import Container
from tests.servers.ports import LOOPBACK
from tests.servers.processes import Processes
from tests.servers.server import Server
from tests.servers.sources import Package, run_to_end

SETTINGS = ("-c", "max_connections=300")


class Postgres(Server):
    package = Package("postgres", "postgresql>=15", ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin"))
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave
    discard_signal = signal.SIGQUIT  # SIGKILL would leave shared memory behind
    refuses_root = True

    def __init__(self) -> None:
        super().__init__()
        self._password = secrets.token_hex(8)

    @property
    def url(self) -> str:
        return self._url_of("postgres")

    def new_database(self) -> str:
        name = f"test_{secrets.token_hex(6)}"
        self._execute(f"CREATE DATABASE {name}")
        return self._url_of(name)

    def drop_database(self, url: str) -> None:
        self._execute(f"DROP DATABASE IF EXISTS {urlsplit(url).path[1:]} WITH (FORCE)")

    def set_read_only(self, url: str, on: bool) -> None:
        """Turning it on also ends the database's connections, as a failover does."""
        name = urlsplit(url).path[1:]
        self._execute(f"ALTER DATABASE {name} SET default_transaction_read_only = {on}")
        if on:
            self._execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")

    def dump(self, url: str) -> str:
        """Returns the name of a file on the server's host, for `load`."""
        name = f"{secrets.token_hex(6)}.dump"
        self._client("pg_dump", url, "--format=custom", f"--file={name}")
        return name

    def load(self, dump: str, url: str) -> None:
        self._client("pg_restore", url, "--single-transaction", dump)

    def _client(self, program: str, url: str, *arguments: str) -> None:
        assert self._host
        from_there = url.replace(f":{self.port}/", ":5432/") if isinstance(self._host, Container) else url
        self._host.run(program, f"--dbname={from_there}", *arguments)

    def _url_of(self, database: str) -> str:
        return f"postgresql://waybill:{self._password}@{LOOPBACK}:{self.port}/{database}"

    def _execute(self, statement: str) -> None:
        import asyncpg

        async def execute() -> None:
            connection = await asyncpg.connect(self.url, ssl=False, timeout=10)
            try:
                await connection.execute(statement)
            finally:
                await connection.close()

        run_to_end(execute())

    def _probe(self) -> None:
        self._execute("SELECT 1")

    def _create_container(self) -> Container:
        login = {"POSTGRES_USER": "waybill", "POSTGRES_PASSWORD": self._password}
        return Container("postgres:17", {5432: self.port}, login, ["postgres", *SETTINGS])

    def _spawn(self, host: Processes) -> None:
        host.environment["LC_ALL"] = "C"
        if not (host.folder / "data").exists():
            password_file = host.folder / "password"
            password_file.write_text(self._password)
            password_file.chmod(0o644)  # for the server's user; the folder shuts out everyone else
            login = ("--username=waybill", "--pwfile=password", "--auth=scram-sha-256")
            host.run("initdb", "--pgdata=data", "--encoding=UTF8", "--no-sync", *login)
        host.spawn("postgres", "-D", "data", "-h", LOOPBACK, "-p", str(self.port), "-k", "", *SETTINGS)
