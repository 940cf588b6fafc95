"""Puts peers in a cache folder, apart from Waybill's own environment. Delete the folder to get newer releases."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.peers.catalog import PEERS

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "waybill-bench-peers"


class NotMeasured(Exception):
    pass


def environment_with(name: str) -> Path:
    """Peers are installed one at a time, so that one which cannot be costs only itself."""
    folder = CACHE / f"python{sys.version_info.major}.{sys.version_info.minor}"
    if not (folder / "bin" / "pip").exists():
        _install(sys.executable, "-m", "venv", str(folder))
    if not (stamp := folder / f"{name}.installed").exists():
        _install(str(folder / "bin" / "python"), "-m", "pip", "install", "--quiet", *PEERS[name].requirements)
        stamp.touch()
    return folder


def restate_server() -> Path:
    if on_path := shutil.which("restate-server"):
        return Path(on_path)
    folder, pattern = CACHE / "restate", "node_modules/@restatedev/restate-server-*/bin/restate-server"
    if not any(folder.glob(pattern)) and shutil.which("npm"):
        # The only script that it would run reports the installation to a third party.
        _install("npm", "install", "--ignore-scripts", "--no-audit", f"--prefix={folder}", "@restatedev/restate-server")
    for program in folder.glob(pattern):
        return program
    raise NotMeasured("there is no restate-server; install npm, or set RESTATE_SERVER")


def temporal_cli() -> Path:
    if on_path := shutil.which("temporal"):
        return Path(on_path)
    raise NotMeasured("`temporal` is not on PATH")


def _install(*command: str) -> None:
    print(*command, file=sys.stderr)
    if status := subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
        raise NotMeasured(f"it could not be installed: {Path(command[0]).name} exited {status}")
