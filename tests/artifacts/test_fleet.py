"""A fleet whose artifacts are in a bucket, and whose worker has neither its login nor the orchestrator's disk."""

import hashlib
import json
import shutil
import time
from pathlib import Path

import httpx
import pytest
from waybill.artifacts.base import AttemptClosed
from waybill.artifacts.remote import RemoteArtifacts

from tests.fleet import Fleet
from tests.fleet.harness import AGENTS
from tests.fleet.waiting import until
from tests.servers import Proxy

LARGE = 100_000
STORE = {"python": "storage_agents:work", "env": ["FLEET_WORKER"], "concurrency": 8}


class BucketFleet(Fleet):
    def _start(self, arguments, urls, proxied, settings, url=None):
        return super()._start(
            arguments, urls, proxied, settings | ({"artifacts_url": self.bucket.url} if url else {}), url
        )


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, postgres, rabbitmq, redis_server, s3):
    urls = postgres.start().new_database(), rabbitmq.start().new_vhost(), redis_server.start().new_database()
    folder = tmp_path_factory.mktemp("fleet")
    shutil.copy(Path(__file__).with_name("storage_agents.py"), folder)
    with Proxy(s3.start().new_prefix()) as bucket, BucketFleet(folder, *urls, AGENTS | {"store": STORE}) as fleet:
        fleet.bucket = bucket
        fleet.scale()
        yield fleet
        assert "Traceback" not in fleet.logs() and not list(folder.rglob("artifacts"))


def step(id, do, options=(), **arguments):
    return {"id": id, "agent": "store", "input": {"do": do, **arguments}, **dict(options)}


def reference(content):
    return {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}


def http(fleet, method, path, token, content=None, **headers):
    headers["Authorization"] = f"Bearer {token}"
    url = f"{fleet.api_urls()[0]}/v1/{path}"
    return httpx.request(method, url, content=content, headers=headers, trust_env=False, verify=False)


def artifact(fleet, method, content, token, **headers):
    path = f"artifacts/{reference(content)['sha256']}"
    return http(fleet, method, path, token, content if method == "PUT" else None, **headers)


def test_values_and_files_reach_every_kind_of_use(fleet):
    shell = "head -c 70000 /dev/zero | tr '\\0' s | waybill step checkpoint -; waybill step restore | wc -c"
    run = fleet.api.submit(
        step("calls", "use_every_call"),
        step("file", "write", {"wait_for": []}, text="a file"),
        step("read", "read", {"files": "{{ steps.file.files }}"}),
        step("pick", "echo", value="{{ steps.file.files }}"),
        step("picked", "read", {"files": "{{ steps.pick.output }}"}),
        {"id": "shell", "agent": "shell", "input": shell, "wait_for": []},
        output="{{ [steps.calls.output | length, steps.read.output, steps.picked.output, steps.shell.output | int] }}",
    )
    assert fleet.api.wait(run)["output"] == [3 * LARGE, "a file", "a file", 70_001]


def test_a_token_reaches_only_its_own_artifacts_and_dies_with_its_attempt(fleet):
    assert artifact(fleet, "PUT", b"another's", fleet.token).status_code == 204
    run = fleet.api.submit(
        step("file", "write", text="given"), step("lend", "lend_token", {"files": "{{ steps.file.files }}"})
    )
    until((lent := fleet.folder / f"token-{run}").exists, "the token")
    token, environment = json.loads(lent.read_text())
    assert not [name for name in environment if name.endswith(("_URL", "_TOKEN"))]

    assert artifact(fleet, "GET", b"given", token).content == b"given"
    assert artifact(fleet, "PUT", b"its own", token).status_code == 204
    assert artifact(fleet, "GET", b"its own", token).content == b"its own"
    path = "artifacts/" + reference(b"another's")["sha256"]
    assert http(fleet, "PUT", path, token, b"only the hash is known").status_code == 400
    for method, content in (("GET", b"another's"), ("GET", b"absent"), ("HEAD", b"another's")):
        assert artifact(fleet, method, content, token).status_code == 403
    assert artifact(fleet, "GET", b"given", token, **{"Waybill-Project": "other"}).status_code == 403
    assert http(fleet, "POST", "overview", token).status_code == 401
    for wrong in (f"attempt.{'0' * 32}.{token.rpartition('.')[2]}", token[:-4], "attempt.", "attempt.%.%"):
        assert artifact(fleet, "GET", b"given", wrong).status_code == 401
    assert token not in json.dumps(fleet.api.receipts(run)) + fleet.logs()

    fleet.facts.open_gate(run)
    fleet.api.wait(run)
    assert [artifact(fleet, method, b"given", token).status_code for method in ("GET", "PUT")] == [401, 401]


def test_another_projects_token_and_a_revoked_one_get_nothing(fleet):
    artifact(fleet, "PUT", b"private", fleet.token)
    request = json.dumps({"name": "reader", "roles": ["admin"]})
    own, foreign = (
        http(fleet, "POST", "token/create", fleet.token, request, **{"Waybill-Project": project}).json()["token"]
        for project in ("default", "other")
    )
    assert artifact(fleet, "GET", b"private", own).content == b"private"
    assert [artifact(fleet, method, b"private", foreign).status_code for method in ("GET", "HEAD")] == [404, 404]
    assert artifact(fleet, "GET", b"private", foreign, **{"Waybill-Project": "default"}).status_code == 403
    fleet.api.call("token/revoke", name="reader")
    assert artifact(fleet, "GET", b"private", own).status_code == 401


def test_a_report_gains_nothing_by_naming_a_hash(fleet):
    artifact(fleet, "PUT", b'"secret"', fleet.token)
    secret, alone = reference(b'"secret"'), {"wait_for": [], "on_failure": "continue"}
    run = fleet.api.submit(
        *(step(how, f"name_{how}", alone, reference=secret) for how in ("in_call", "as_output", "as_file")),
        step("data", "echo", alone, value=secret),
        step("as_files", "read", alone | {"files": {"data": "{{ steps.data.output }}"}}),
        {"id": "as_input", "agent": "store", "input_from": "{{ steps.data.output }}", **alone},
    )
    steps = fleet.api.wait(run)["steps"]
    assert steps["data"]["output"] == secret  # as data it is harmless
    assert not fleet.facts.starts(run, "as_files") + fleet.facts.starts(run, "as_input")
    errors = [steps[name]["error"] for name in ("as_output", "as_file", "as_files", "as_input")]
    assert all(secret["sha256"] in error and "not given" in error for error in errors + steps["in_call"]["output"])


def test_a_closed_attempts_transfer_ends_at_once_and_a_wrong_address_is_passed_over(fleet, tmp_path):
    class Worker:
        def tell(self, *message):
            pass

        def ask(self, *message):
            return {"api_urls": fleet.api_urls()}

    run = fleet.api.submit(step("lend", "lend_token"))
    until((lent := fleet.folder / f"token-{run}").exists, "the token")
    # The bucket's server is no orchestrator, and refuses in its own words.
    wrong = f"http://127.0.0.1:{fleet.bucket.port}"
    store = RemoteArtifacts([wrong], json.loads(lent.read_text())[0], Worker(), str(tmp_path))
    assert store.load(store.keep("value", by_reference=True)) == "value"
    fleet.api.call("cancel", run_id=run)
    fleet.api.wait(run, "CANCELLED")
    with pytest.raises(AttemptClosed):
        store.keep("x" * 8 * 1024**2)


def test_transfers_wait_out_the_bucket_and_the_orchestrator_past_the_steps_timeout(fleet):
    def assert_ends_well(run, letter):
        fleet.api.wait(run)
        assert len(fleet.facts.starts(run)) == 1
        assert artifact(fleet, "GET", json.dumps(letter * LARGE).encode(), fleet.token).status_code == 200

    def waiting():
        return any("waits to move" in (it["progress"] or "") for it in fleet.api.call("overview")["activity"])

    fleet.bucket.refuse(True)
    fleet.bucket.cut()
    run = fleet.api.submit(step("a", "late", {"timeout": 2}, letter="a"))
    fleet.facts.open_gate(run)
    started = fleet.facts.await_starts(run).at
    until(lambda: waiting() and time.time() > started + 3, "the transfer to wait")
    fleet.bucket.refuse(False)
    assert_ends_well(run, "a")

    run = fleet.api.submit(step("b", "late", letter="b"))
    fleet.facts.await_gate(run)
    fleet.orchestrators[0].kill()
    fleet.facts.open_gate(run)
    fleet.scale()  # at another port, of which the attempt was never told
    assert_ends_well(run, "b")
