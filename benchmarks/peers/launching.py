"""Runs a peer's program, and reads its figures."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import psutil

from benchmarks.peers import installing
from benchmarks.peers.catalog import PEERS
from benchmarks.peers.installing import NotMeasured
from benchmarks.servers import Servers
from benchmarks.workloads import Work
from tests.servers import clean_environment, warden
from tests.servers.ports import claim_port

ROOT = Path(__file__).parents[2]
LOOPBACK_ONLY = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
PORTS = 4  # as many as any peer needs


def measure_peer(name: str, work: Work, servers: Servers, env: Path | None, restate: Path | None) -> dict[str, Any]:
    try:
        job: dict[str, Any] = {"name": name, "work": asdict(work)}
        if name == "restate":
            job["server"] = str((restate or installing.restate_server()).absolute())
        elif name == "temporal":
            job["server"] = str(installing.temporal_cli().absolute())
        python = (env or installing.environment_with(name)).absolute() / "bin" / "python"
        if name == "celery":
            job |= {"broker_url": servers.broker_url(), "redis_url": servers.redis_url()}
        # Whatever may look for updates gets no network, unless it needs the shared servers.
        prefix = LOOPBACK_ONLY if name != "celery" and _can_isolate() else []
        return _run([*prefix, str(python), "-m", f"benchmarks.peers.peer_{name}"], job) | {"note": PEERS[name].setup}
    except (NotMeasured, OSError) as error:
        return {"figures": None, "note": f"not measured: {error}"}


def _can_isolate() -> bool:
    with suppress(FileNotFoundError):
        return not subprocess.run([*LOOPBACK_ONLY, "true"], capture_output=True).returncode
    return False


def _run(command: list[str], job: dict[str, Any]) -> dict[str, Any]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="waybill-peer-")))
        ports = [stack.enter_context(claim_port()).getsockname()[1] for _ in range(PORTS)]
        environment = clean_environment(PYTHONPATH=ROOT, PEER_JOB=json.dumps(job | {"ports": ports}))
        log = stack.enter_context((folder / "log").open("wb"))
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        child = psutil.Popen(command, cwd=folder, env=environment, start_new_session=True, **streams)
        try:
            child.wait()
        finally:
            warden.end_tree(child, signal.SIGINT)
            with suppress(ProcessLookupError):  # npm's wrapper for Restate ends without its server
                os.killpg(child.pid, signal.SIGKILL)
        if (result := folder / "result.json").exists():
            return dict(json.loads(result.read_text()))
        output = (folder / "log").read_text(errors="replace").strip() or "it printed nothing"
        print(output[-4000:], file=sys.stderr)
        raise NotMeasured(output.splitlines()[-1][:300])
