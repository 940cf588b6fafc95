"""Runs a server from binaries, in a temporary folder, under a warden."""

import json
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import psutil

from tests.servers import warden
from tests.servers.environment import clean_environment


class Processes:
    def __init__(self, name: str, program_folders: list[Path], discard_signal: int, refuses_root: bool) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=f"waybill-{name}-"))
        search_path = os.pathsep.join([*map(str, program_folders), *os.get_exec_path()])
        self.environment = clean_environment(HOME=self.folder, PATH=search_path)
        self._discard_signal = discard_signal
        self._running: list[subprocess.Popen[bytes]] = []
        self._options: dict[str, Any] = {"cwd": self.folder, "env": self.environment, "stdin": subprocess.DEVNULL}
        if refuses_root and os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        # -P: this folder's redis.py and the like must not shadow libraries.
        self._warden = subprocess.Popen(
            [sys.executable, "-P", warden.__file__, str(os.getpid()), self.folder],
            env=clean_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def spawn(self, *command: str) -> None:
        with (self.folder / "output.log").open("ab") as log:
            child = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True, **self._options)
        self._running.append(child)
        facts = {"created": psutil.Process(child.pid).create_time(), "discard_signal": self._discard_signal}
        (self.folder / f"{child.pid}.process").write_text(json.dumps(facts))

    def run(self, *command: str) -> str:
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, **self._options)
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def is_running(self) -> bool:
        return bool(self._running) and all(child.poll() is None for child in self._running)

    def output(self) -> str:
        return (self.folder / "output.log").read_text(errors="replace")

    def end(self, first_signal: int) -> None:
        """Send the signal to the server, which was spawned last; its helpers hold no data and are killed."""
        while self._running:
            child = self._running.pop()
            if child.poll() is None:
                warden.end_tree(psutil.Process(child.pid), first_signal)
            child.wait()
            (self.folder / f"{child.pid}.process").unlink()
            first_signal = signal.SIGKILL

    def discard(self) -> None:
        self.end(self._discard_signal)
        shutil.rmtree(self.folder)
        self._warden.kill()
        self._warden.wait()
