"""One `waybill orchestrator` or `waybill worker` process, and the harm that can be done to it."""

import json
import re
import signal
import subprocess
from contextlib import suppress

import psutil

from tests.fleet.waiting import PATIENCE_SECONDS
from tests.servers import warden

FAULT_IN_LOG = re.compile(r'Traceback|"level": "error"')


class Service:
    def __init__(self, name, command, folder, environment, warden_folder, links, url=None):
        self.name = name
        self.links = links  # the proxies before its servers, by "broker", "redis" and "database"
        self.url = url  # an orchestrator's
        self.frozen = []
        self._log = folder / "logs" / f"{name}.log"
        with self._log.open("wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self._child = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **streams)
        self.process = psutil.Process(self._child.pid)
        record = {"created": self.process.create_time(), "discard_signal": signal.SIGKILL}
        (warden_folder / f"{self._child.pid}.process").write_text(json.dumps(record))

    @property
    def alive(self):
        return self._child.poll() is None

    def log(self):
        return self._log.read_text(errors="replace")

    def kill(self):
        """SIGKILL for this process alone: ending its agents is the product's job."""
        self._child.kill()
        self._child.wait()

    def terminate(self):
        self._child.terminate()

    def wait(self):
        return self._child.wait(PATIENCE_SECONDS)

    def freeze(self, *, agents_too=False):
        self.frozen = [self.process, *(self.process.children(recursive=True) if agents_too else [])]
        _send(self.frozen, signal.SIGSTOP)

    def thaw(self):
        _send(self.frozen, signal.SIGCONT)
        self.frozen = []

    def discard(self):
        self.thaw()
        if self.alive:
            warden.end_tree(self.process, signal.SIGKILL)
        self._child.wait()
        for link in self.links.values():
            link.close()


def _send(processes, number):
    # Children are stopped after their parents and continued before them, so that no parent sees one stopped.
    for process in processes if number == signal.SIGSTOP else reversed(processes):
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
