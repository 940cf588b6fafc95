"""An agent runs as the worker's user, and still cannot read the keys that Waybill's processes hold."""

import json
import os
import subprocess
import sys

import pytest

from tests.servers import clean_environment

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs /proc")

# Its runner, fork server, keeper and worker, all of which this test starts.
LOOK = """
pid=$PPID
for _ in 1 2 3 4; do
    grep -c made-up /proc/$pid/environ 2>/dev/null || echo refused
    pid=$(awk '/^PPid/ {print $2}' /proc/$pid/status)
done
"""
PLAN = {
    "agents": {"look": {"command": ["sh", "-c", LOOK], "env": ["OWN_KEY"]}},
    "steps": [{"id": "a", "agent": "look"}],
}
PROGRAM = """
import json, waybill
plan = json.load(open("plan.json"))
with waybill.Waybill(team={"agents": plan.pop("agents")}) as here:
    print(here.run(plan).output)
"""


@pytest.mark.parametrize("worker", [["-m", "waybill", "run", "plan.json"], ["-c", PROGRAM]], ids=["command", "program"])
def test_the_environment_of_waybills_processes_cannot_be_read(worker, tmp_path):
    (tmp_path / "plan.json").write_text(json.dumps(PLAN))
    as_a_plain_user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []
    environment = clean_environment(OWN_KEY="made-up-own-key", PROVIDER_API_KEY="made-up-provider-key")
    done = subprocess.run(
        [*as_a_plain_user, sys.executable, *worker], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == ["refused"] * 4, done.stderr
