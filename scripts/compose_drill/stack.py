"""A copy of the Compose stack under a name and a port of its own, so that it touches no other."""

import json
import os
import secrets
import socket
import subprocess
import urllib.request
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


class Stack:
    def __init__(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.name = f"waybill-drill-{secrets.token_hex(3)}"
        self.url = f"http://127.0.0.1:{port}"
        self.token = ""
        self._environment = os.environ | {"CONSOLE_PORT": str(port), "COMPOSE_PROFILES": ""}

    def docker(self, *arguments: str) -> str:
        """Returns what it printed; for `logs`, on either stream."""
        ended = subprocess.run(
            ["docker", *arguments],
            cwd=ROOT,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=1200,
        )
        if ended.returncode:
            raise SystemExit(f"`docker {' '.join(arguments)}` failed:\n{ended.stdout}{ended.stderr}")
        return (ended.stdout + ended.stderr * ("logs" in arguments)).strip()

    def compose(self, *arguments: str) -> str:
        return self.docker("compose", "--file", "docker-compose.yml", "--project-name", self.name, *arguments)

    def inside(self, service: str, *command: str) -> str:
        return self.compose("exec", "-T", service, *command)

    def containers(self, *services: str) -> list[str]:
        return self.compose("ps", "--quiet", *services).split()

    def post(self, path: str, token: str = "", **body: object) -> Any:
        headers = {"Authorization": f"Bearer {token or self.token}"}
        request = urllib.request.Request(f"{self.url}/{path}", json.dumps(body).encode(), headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=90) as response:
            return json.load(response)
