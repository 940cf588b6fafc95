"""Text, large values and files come back the same, embedded on SQLite and from a fleet on PostgreSQL."""

import json
import os

import pytest

from tests.cli.support import ODD_STORED, project_in, step, team


@pytest.fixture(scope="module", params=["embedded", "fleet"])
def project(request, tmp_path_factory):
    with project_in(tmp_path_factory) as project:
        project.write("waybill.yaml", team("odd", "large", "files", "echo"))
        if request.param == "fleet":
            postgres, rabbitmq, redis = map(request.getfixturevalue, ("postgres", "rabbitmq", "redis_server"))
            urls = {
                "WAYBILL_BROKER_URL": rabbitmq.start().new_vhost(),
                "WAYBILL_REDIS_URL": redis.start().new_database(),
            }
            project.start("worker", **urls)
            project.serve("orchestrator", WAYBILL_DATABASE_URL=postgres.start().new_database(), **urls)
            project.variables["WAYBILL_HOME"] = "the-clients-own"
        yield project
        assert not (project.folder / "the-clients-own").exists()


def finish(project, plan, *arguments):
    run_id = project.run("submit", plan, *arguments).out.strip()
    return run_id, project.json("wait", run_id)


def test_odd_text(project):
    steps = (
        step("bad", "odd", True, on_failure="continue"),
        step("a", "odd", False),
        step("b", "echo", "{{ steps.a.output }}"),
    )
    run_id, result = finish(project, project.plan(*steps))
    assert result["output"] == ODD_STORED
    assert ODD_STORED in result["steps"]["bad"]["error"]
    assert project.run("output", run_id).stdout == ODD_STORED.encode()
    assert "nul\\x00 esc\\x1b[31m" in project.run("status", run_id).out
    receipts = [json.loads(line) for line in project.run("receipts", run_id, "--json").stdout.splitlines()]
    assert receipts[-1]["changes"]["output"] == {"data": ODD_STORED}
    project.run("replay", run_id)


def test_large_values_are_fetched(project):
    steps = step("a", "large", 200_000), step("b", "echo", "{{ inputs.text }}")
    plan = project.plan(*steps, inputs={"text": {}}, output="{{ steps.a.output }}")
    run_id, result = finish(project, plan, "--input", "text=" + "x" * 100_000)
    assert result["output"] == result["steps"]["a"]["output"] == "é" * 200_000
    assert project.run("output", run_id, "--step", "b").out == "x" * 100_000


def test_the_summary_of_a_large_output_has_its_two_ends(project):
    steps = step("a", "large", 40_000), step("b", "echo", ["first", "{{ steps.a.output }}", "last"])
    _, result = finish(project, project.plan(*steps, output="{{ [steps.a.summary, steps.b.summary] }}"))
    text, data = result["output"]
    assert text == "é" * 998 + " … " + "é" * 998
    assert data.startswith('["first","éé') and data.endswith('éé","last"]') and len(data) == len(text)


def test_files_go_in_by_hash_and_come_out_by_name(project):
    content = os.urandom(3 * 1024**2)
    copy = step("a", "files", {"n": 1}, files={"given": "{{ inputs.data }}"})
    plan = project.write("plans/copy.json", {"inputs": {"data": {"type": "file", "default": "a.bin"}}, "steps": [copy]})
    (project.folder / "plans/a.bin").write_bytes(content)
    run_id, _ = finish(project, plan)
    project.run("output", run_id, "--to", "results")
    results = project.folder / "results"
    assert (results / "deep/copy.bin").read_bytes() == content
    assert (results / "output.json").read_text() == "the step's own"
    assert json.loads((results / "_output.json").read_text()) == {"n": 1}
    assert "it also made 2 files" in project.run("output", run_id, "--to", "value.json").err
    assert json.loads((project.folder / "value.json").read_text()) == {"n": 1}

    project.run("submit", plan, "--id", run_id)
    assert "other inputs (data)" in project.refused("submit", plan, "--id", run_id, "--input", "data=tools.py")
