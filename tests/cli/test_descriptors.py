"""Many subprocess steps under a low limit of open files."""

import json
import subprocess

from tests.cli.support import step


def test_a_thousand_commands_some_cut_short_fit_in_256_descriptors(project):
    project.write("waybill.yaml", {"agents": {"sh": {"command": ["sh"], "concurrency": 8}}})
    plan = project.plan(
        step("quick", "sh", "echo {{ item }}", for_each=list(range(980))),
        step("cut", "sh", "sleep 600", for_each=list(range(20)), timeout=0.2, max_attempts=1, wait_for=[]),
        on_failure="continue",
        output="{{ steps.quick.output }}",
    )
    command = ["sh", "-c", 'ulimit -n 256 && exec waybill run "$0" --json --quiet', plan]
    done = subprocess.run(command, cwd=project.folder, env=project.environment(), capture_output=True, text=True)
    result = json.loads(done.stdout)
    assert result["output"] == [str(number) for number in range(980)], done.stderr
    assert all("timed out" in result["steps"][f"cut[{number}]"]["error"] for number in range(20))
    assert {result["steps"][f"quick[{number}]"]["attempts"] for number in range(980)} == {1}
