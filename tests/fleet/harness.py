"""A fleet of real processes in one folder.

with Fleet(folder, database_url, broker_url, redis_url) as fleet:
    fleet.scale(orchestrators=1, workers=2)
    run = fleet.api.submit({"id": "a", "agent": "work", "input": {"value": 1}})
    assert fleet.api.wait(run)["output"] == 1
    assert len(fleet.facts.starts(run)) == 1
"""

import json
import secrets
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.fleet.client import Client
from tests.fleet.facts import Facts
from tests.fleet.services import Service
from tests.fleet.waiting import PATIENCE_SECONDS, until
from tests.servers import Proxy, clean_environment
from tests.servers.ports import LOOPBACK, claim_port
from tests.servers.processes import Processes

HERE = Path(__file__).parent
LEASE_SECONDS = 3.0
WORK = {"python": "fleet_agents:work", "env": ["FLEET_WORKER"], "concurrency": 32}
SHELL = {"command": ["sh", "fleet_agent.sh"], "env": ["FLEET_WORKER"]}
AGENTS = {"work": WORK, "solo": WORK | {"concurrency": 1}, "shell": SHELL}


class Fleet:
    def __init__(self, folder, database_url, broker_url, redis_url, agents=AGENTS, *, noisy=False, **settings):
        """`settings` are Waybill's, such as `lease_seconds`. A `noisy` fleet is started by `noisy.py`."""
        self.folder = folder
        self.urls = {"database": database_url, "broker": broker_url, "redis": redis_url}
        self.token = secrets.token_hex(16)
        self.settings = {"lease_seconds": LEASE_SECONDS, "home": folder / "home", **settings}
        self.lease_seconds = self.settings["lease_seconds"]
        self.services = {}  # by name, the ended ones too
        self._program = [sys.executable, "-P", *([HERE / "noisy.py"] if noisy else ["-m", "waybill"])]
        (folder / "logs").mkdir(parents=True, exist_ok=True)
        for file in (HERE / "team").glob("fleet_*"):
            shutil.copy(file, folder)
        self.write_team(agents)
        self.facts = Facts(folder)
        self.api = Client(self.api_urls, self.token)
        self._resources = ExitStack()
        self._resources.callback(self.api.close)
        self._warden = Processes("fleet", [], signal.SIGKILL, refuses_root=False)
        self._resources.callback(self._warden.discard)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self._resources.close()
        if failure:
            print(self.logs(), file=sys.stderr)

    @property
    def orchestrators(self):
        return [each for each in list(self.services.values()) if each.url and each.alive]

    @property
    def workers(self):
        return [each for each in list(self.services.values()) if not each.url and each.alive]

    def api_urls(self):
        return [each.url for each in self.orchestrators if not each.frozen]

    def logs(self):
        return "".join(f"--- {name}\n{log[-20_000:]}" for name, each in self.services.items() if (log := each.log()))

    def write_team(self, agents, name="waybill.yaml"):
        draft = self.folder / f"{name}.new"  # workers watch the file
        draft.write_text(json.dumps({"agents": agents}))
        draft.replace(self.folder / name)

    def start_orchestrator(self, *, proxied=False):
        """It returns at once, as `start_worker` does; see `await_ready`."""
        port = self._resources.enter_context(claim_port()).getsockname()[1]
        settings = {"listen": f"{LOOPBACK}:{port}", "token": self.token}
        return self._start(["orchestrator"], self.urls, proxied, settings, f"http://{LOOPBACK}:{port}")

    def start_worker(self, *arguments, proxied=False, broker_url=None, disk="workers-home"):
        urls = {"broker": broker_url or self.urls["broker"], "redis": self.urls["redis"]}
        return self._start(["worker", *arguments], urls, proxied, {"home": self.folder / disk})

    def _start(self, arguments, urls, proxied, settings, url=None):
        name = f"{arguments[0]}-{len(self.services)}"
        links = {server: Proxy(target) for server, target in urls.items() if proxied}
        reached = {f"{server}_url": links[server].url if proxied else urls[server] for server in urls}
        environment = _environment(self.settings | settings | reached) | {"FLEET_WORKER": name}
        service = Service(name, [*self._program, *arguments], self.folder, environment, self._warden.folder, links, url)
        self._resources.callback(service.discard)
        self.services[name] = service
        return service

    def is_ready(self, service):
        assert service.alive, f"{service.name} has ended:\n{service.log()}"
        return self.api.is_ready(service.url) if service.url else "worker ready" in service.log()

    def await_ready(self, *services):
        for service in services:
            until(lambda service=service: self.is_ready(service), f"{service.name} to be ready")

    def scale(self, *, orchestrators=1, workers=1, proxied=False):
        """Keeps, kills or starts processes until so many are ready. Returns the workers."""
        for kind, count, start in (
            (self.orchestrators, orchestrators, self.start_orchestrator),
            (self.workers, workers, self.start_worker),
        ):
            kept = [each for each in kind if each.links or not proxied][:count]
            for each in kind:
                if each not in kept:
                    each.discard()
            for _ in range(count - len(kept)):
                start(proxied=proxied)
        self.await_ready(*self.orchestrators, *self.workers)
        return self.workers

    def cli(self, *arguments, status=0):
        """Runs a command as a user of this fleet, and checks its exit status."""
        environment = _environment({"url": self.api_urls()[0], "token": self.token})
        command = [sys.executable, "-P", "-m", "waybill", *arguments]
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=environment,
            input="",
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == status, f"exit {done.returncode}:\n{done.stdout}{done.stderr}"
        return done


def _environment(settings):
    return clean_environment(**{f"WAYBILL_{name.upper()}": value for name, value in settings.items()})
