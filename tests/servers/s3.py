"""A private S3-compatible server: rclone, serving a folder. It checks every request's signature."""

import secrets
import socket
from urllib.parse import quote

from tests.servers.container import Container
from tests.servers.ports import LOOPBACK
from tests.servers.processes import Processes
from tests.servers.server import Server
from tests.servers.sources import Package

BUCKET = "data"  # a folder that the image has


class S3(Server):
    package = Package("rclone", "rclone>=1.70")

    def __init__(self) -> None:
        super().__init__()
        self.secret = f"{secrets.token_hex(8)}/+"  # as AWS's may have

    @property
    def url(self) -> str:
        return f"http://waybill:{quote(self.secret, safe='')}@{LOOPBACK}:{self.port}/{BUCKET}"

    def new_prefix(self) -> str:
        return f"{self.url}/{secrets.token_hex(6)}"

    def _arguments(self, root: str, address: str) -> list[str]:
        return ["serve", "s3", root, "--addr", address, "--auth-key", f"waybill,{self.secret}", "--etag-hash", ""]

    def _probe(self) -> None:
        with socket.create_connection((LOOPBACK, self.port), timeout=10) as connection:
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert connection.recv(4) == b"HTTP"

    def _create_container(self) -> Container:
        return Container("rclone/rclone:1", {8080: self.port}, {}, self._arguments("/", ":8080"))

    def _spawn(self, host: Processes) -> None:
        (host.folder / "buckets" / BUCKET).mkdir(parents=True, exist_ok=True)
        host.spawn("rclone", *self._arguments("buckets", f"{LOOPBACK}:{self.port}"))
