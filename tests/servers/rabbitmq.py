"""A private RabbitMQ node with the management plugin, and its own epmd."""

import functools
import secrets
import socket
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from tests.servers.container import Container
from tests.servers.ports import LOOPBACK
from tests.servers.processes import Processes
from tests.servers.server import Server
from tests.servers.sources import Package

if TYPE_CHECKING:
    import httpx

USER = "admin"
NO_BUSY_WAITING = "+sbwt none +sbwtdcpu none +sbwtdio none"
PRIVATE_DISTRIBUTION = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
USUAL_WATERMARK = "0.4"


class RabbitMQ(Server):
    """A quorum queue declared in the last second before `kill` can come back listed but never running."""

    package = Package("rabbitmq-server", "rabbitmq-server>=4,<5", ("usr/lib/rabbitmq/bin",), "lib/rabbitmq/sbin")

    def __init__(self, consumer_timeout_seconds: float | None = None) -> None:
        super().__init__()
        self._consumer_timeout_seconds = consumer_timeout_seconds
        self._password = secrets.token_hex(8)
        self._management_port = self._claim_port()
        self._epmd_port = self._claim_port()
        self._distribution_port = self._claim_port()

    @property
    def url(self) -> str:
        return self._url_of("%2F")

    @property
    def management_url(self) -> str:
        """The management plugin's address, with the administrator's login and without `/api`."""
        return f"http://{USER}:{self._password}@{LOOPBACK}:{self._management_port}"

    @property
    def version(self) -> str:
        return str(self.api("GET", "overview")["rabbitmq_version"])

    def new_vhost(self) -> str:
        return self._make_vhost(f"test_{secrets.token_hex(6)}")

    def empty_vhost(self, url: str) -> None:
        """As if the broker had been replaced by a new one."""
        self.delete_vhost(url)
        self._make_vhost(urlsplit(url).path[1:])

    def _make_vhost(self, name: str) -> str:
        self.api("PUT", f"vhosts/{name}", {})
        self.api("PUT", f"permissions/{name}/{USER}", {"configure": ".*", "write": ".*", "read": ".*"})
        return self._url_of(name)

    def delete_vhost(self, url: str) -> None:
        self.api("DELETE", f"vhosts{urlsplit(url).path}")

    def delete_queue(self, url: str, name: str) -> None:
        self.api("DELETE", f"queues{urlsplit(url).path}/{quote(name, safe='')}")

    def set_memory_alarm(self, on: bool) -> None:
        """Raise or clear the alarm that blocks every publisher, on all vhosts."""
        self.control("set_vm_memory_high_watermark", "0.000001" if on else USUAL_WATERMARK)

        def probe() -> None:
            alarm = self._management.get("health/checks/local-alarms").status_code == 503
            assert alarm == on, f"the memory alarm is still {'on' if alarm else 'off'}"

        self._await(probe)

    def api(self, method: str, path: str, body: object = None) -> Any:
        """Call the management API; `path` comes after `/api/`."""
        response = self._management.request(method, path, json=body).raise_for_status()
        return response.json() if response.content else None

    def control(self, *arguments: str) -> str:
        """Run `rabbitmqctl` against this node."""
        assert self._host, "the server has not been started"
        return self._host.run("rabbitmqctl", *arguments)

    @functools.cached_property
    def _management(self) -> "httpx.Client":
        import httpx

        # No kept connections: they would go stale at a restart.
        limits = httpx.Limits(max_keepalive_connections=0)
        client = httpx.Client(base_url=f"{self.management_url}/api/", timeout=60, trust_env=False, limits=limits)
        return self._resources.enter_context(client)

    def _url_of(self, vhost: str) -> str:
        return f"amqp://{USER}:{self._password}@{LOOPBACK}:{self.port}/{vhost}"

    def _probe(self) -> None:
        # A booting node opens its AMQP listener last. Docker accepts for it early, so ask for a reply.
        with socket.create_connection((LOOPBACK, self.port), timeout=10) as connection:
            connection.sendall(b"AMQP\x00\x00\x09\x01")
            assert connection.recv(1), "no AMQP greeting"
        self.api("GET", "vhosts")

    def _erlang_arguments(self) -> str:
        if self._consumer_timeout_seconds is None:
            return NO_BUSY_WAITING
        # The timeout is checked only at a channel's tick, by default once a minute.
        milliseconds = round(self._consumer_timeout_seconds * 1000)
        return f"{NO_BUSY_WAITING} -rabbit consumer_timeout {milliseconds} -rabbit channel_tick_interval 200"

    def _create_container(self) -> Container:
        environment = {
            "RABBITMQ_DEFAULT_USER": USER,
            "RABBITMQ_DEFAULT_PASS": self._password,
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": self._erlang_arguments(),
        }
        return Container("rabbitmq:4-management", {5672: self.port, 15672: self._management_port}, environment)

    def _spawn(self, host: Processes) -> None:
        folder = host.folder
        (folder / "enabled_plugins").write_text("[rabbitmq_management].\n")
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.default = {LOOPBACK}:{self.port}\n"
            f"management.tcp.ip = {LOOPBACK}\n"
            f"management.tcp.port = {self._management_port}\n"
            f"default_user = {USER}\n"
            f"default_pass = {self._password}\n"
        )
        # Every path is named, so that nothing is read from or written to the machine's own RabbitMQ.
        host.environment |= {
            "ERL_EPMD_ADDRESS": LOOPBACK,
            "ERL_EPMD_PORT": str(self._epmd_port),
            "RABBITMQ_NODENAME": f"waybill{self.port}@localhost",
            "RABBITMQ_DIST_PORT": str(self._distribution_port),
            "RABBITMQ_CONF_ENV_FILE": str(folder / "rabbitmq-env.conf"),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_CONFIG_FILES": str(folder / "conf.d"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(folder / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "enabled_plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "log"),
            "RABBITMQ_LOGS": "-",
            # Unbound, or the schedulers of every node on the machine are pinned to the same cores.
            "RABBITMQ_SCHEDULER_BIND_TYPE": "u",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": f"{self._erlang_arguments()} {PRIVATE_DISTRIBUTION}",
            "RABBITMQ_CTL_ERL_ARGS": f"{NO_BUSY_WAITING} {PRIVATE_DISTRIBUTION}",
            # Makes the start script exec Erlang, so that signals reach the node itself.
            "RUNNING_UNDER_SYSTEMD": "true",
        }
        # Ours must listen first, or the node starts an epmd as a daemon that nobody ends.
        host.spawn("epmd")
        self._await(lambda: socket.create_connection((LOOPBACK, self._epmd_port), timeout=10).close())
        host.spawn("rabbitmq-server")
