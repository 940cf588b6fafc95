"""The Node.js worker of examples/, under its agent's own login, beside a real orchestrator and RabbitMQ."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.fleet import until
from tests.fleet.harness import WORK
from tests.servers import clean_environment

EXAMPLE = Path(__file__).parents[2] / "examples" / "node-worker"
AGENTS = {"work": WORK, "shout": {"external": "v1"}}

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="it needs Node.js 20 or newer, with npm")


@pytest.fixture(scope="module")
def fleet_options(rabbitmq):
    return {"agents": {"work": WORK}, "broker_management_url": rabbitmq.management_url, "lease_seconds": 2}


@contextmanager
def node_worker(folder, login):
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("node_modules"))
    install = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    subprocess.run(install, cwd=folder, check=True)  # with the machine's own registry settings
    environment = clean_environment(WAYBILL_BROKER_URL=login)
    with subprocess.Popen(["node", "shout.js"], cwd=folder, env=environment, stderr=subprocess.PIPE) as node:
        try:
            assert node.stderr.readline() == b"worker ready\n", node.stderr.read().decode()
            yield node
        finally:
            node.kill()


def shout(text, seconds=0, **options):
    return {"id": "a", "agent": "shout", "input": {"text": text, "seconds": seconds}} | options


def test_it_completes_fails_times_out_and_is_cancelled_under_the_same_receipts(fleet, tmp_path):
    fleet.scale(workers=1)  # Waybill's own worker has the same team, and must leave the agent alone
    fleet.write_team(AGENTS)
    login = json.loads(fleet.cli("team", "apply", "--json").stdout)["logins"]["shout"]
    api, once = fleet.api, {"max_attempts": 1, "on_failure": "abort_plan"}
    with node_worker(tmp_path / "node", login) as node:
        run = fleet.cli("submit", EXAMPLE / "plan.yaml").stdout.strip()
        step = api.wait(run)["steps"]["shout"]
        assert (step["state"], step["output"]) == ("VERIFIED", "HELLO FROM NODE")
        own = [each["state"] for each in api.receipts(run) if each["actor"].startswith("shout@shout.")]
        assert own == ["ACKNOWLEDGED", "WORKING", "DONE"]

        many = api.submit({"id": "a", "agent": "shout", "for_each": [{"text": f"é{n}"} for n in range(10)]})
        assert api.wait(many)["output"] == [f"É{n}" for n in range(10)]
        slow = api.wait(api.submit(shout("longer than a lease", 1.5 * fleet.lease_seconds)))
        assert slow["steps"]["a"]["attempts"] == 1
        assert "TypeError" in api.wait(api.submit(shout(None, **once)), "FAILED")["error"]
        assert "timeout" in api.wait(api.submit(shout("x", 600, timeout="100ms", **once)), "FAILED")["error"]

        run = api.submit(shout("x", 600))
        api.await_step(run, "a", "WORKING")
        api.call("cancel", run_id=run)
        until(lambda: any(each["kind"] == "late" for each in api.receipts(run)), "it to report that it has stopped")
        assert api.wait(api.submit(shout("still here")))["output"] == "STILL HERE"

        api.call("team/apply", team={"agents": AGENTS | {"shout": {"external": "v2"}}})
        run = api.submit(shout("too new"))
        until(lambda: "serves v1, not v2" in json.dumps(api.receipts(run)), "it to reject another revision")
        assert api.call("dead/list")["letters"] == [] and node.poll() is None
