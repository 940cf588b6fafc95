"""The HTTP API of a real `waybill up`, and the client for it."""

import asyncio
import hashlib
import http.client
import re
import socket

import httpx
import pytest
from waybill.contracts.errors import Conflict, NotFound, Refused, Unavailable
from waybill.contracts.limits import MAX_REQUEST_BYTES
from waybill.files import parse_plan
from waybill.operations import table
from waybill.operations.remote import remote
from waybill.operations.requests import RunRequest, WaitRequest

from tests.cli.support import TOKEN, project_in, step, team
from tests.servers import Proxy

ECHO = {"inputs": {"value": {"type": "json"}}, "steps": [step("a", "echo", "{{ inputs.value }}")]}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    with project_in(tmp_path_factory) as project:
        project.write("waybill.yaml", team("echo", "gate"))
        up = project.serve("up")
        yield project
        assert "Traceback" not in up.err


@pytest.fixture
def api(project):
    with httpx.Client(base_url=project.url, headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False) as api:
        yield api


@pytest.fixture
async def client(project):
    async with remote(project.url, TOKEN) as client:
        yield client


def test_every_route_but_health_refuses_a_missing_or_wrong_token(project, api):
    paths = api.get("/openapi.json").json()["paths"]
    assert paths.keys() >= {operation.path for operation in table.OPERATIONS}
    routes = [(method, path) for path in paths for method in paths[path]] + [("get", "/openapi.json"), ("get", "/else")]
    wrong = [None, "Bearer", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", TOKEN, b"Bearer \xff"]
    del api.headers["Authorization"]
    for method, path in routes:
        for header in wrong:
            response = api.request(method, path, headers={"Authorization": header} if header else {})
            assert response.status_code == (200 if path in ("/healthz", "/readyz") else 401), (path, header)
    assert "token is missing or wrong" in project.refused("status", WAYBILL_TOKEN="wrong")
    assert "not WAYBILL_TOKEN" in project.refused("status", WAYBILL_TOKEN="")


def test_the_description_resolves_every_reference(api):
    response = api.get("/openapi.json")
    named = set(re.findall(r'"#/components/schemas/([^"]+)"', response.text))
    assert "RunResult" in named and named <= response.json()["components"]["schemas"].keys()


@pytest.mark.parametrize("operation", table.OPERATIONS, ids=lambda operation: operation.name)
def test_a_malformed_body_is_a_400(api, operation):
    for body in (
        b"{",
        b"[]",
        b"\xff",
        b'{"surprise": 1}',
        b'{"run_id": "\\ud800"}',
        b'{"run_id": "a\\u0000"}',
        b"[" * 9999,
    ):
        response = api.post(operation.path, content=body)
        assert response.status_code == 400 and response.json()["error"], body


def test_what_cannot_be_run_or_stored_is_refused(api):
    def refusal(**body):
        response = api.post("/v1/submit", json=body)
        assert response.status_code == 400
        return response.json()["error"]

    assert "only the team file" in refusal(plan=ECHO | {"agents": {"sh": {"command": ["sh"]}}})
    assert "has no default" in refusal(plan=ECHO)
    with_file = ECHO | {"inputs": {"value": {"type": "file"}}}
    assert "uploaded" in refusal(plan=with_file, inputs={"value": {"name": "a", "sha256": "0" * 64, "size": 1}})
    assert "uploaded" in refusal(plan=ECHO | {"inputs": {"value": {"type": "file", "default": "tools.py"}}})
    not_a_number = b'{"plan": {"steps": [{"id": "a", "agent": "echo", "input": NaN}]}}'
    assert api.post("/v1/submit", content=not_a_number).status_code == 400


def test_bodies_are_bounded(project, api):
    announced = http.client.HTTPConnection(project.url.removeprefix("http://"))
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Length": str(MAX_REQUEST_BYTES + 1)}
    announced.request("POST", "/v1/submit", headers=headers)
    assert announced.getresponse().status == 413
    announced.close()
    unannounced = (b" " * 2**20 for _ in range(MAX_REQUEST_BYTES // 2**20 + 1))
    assert api.post("/v1/submit", content=unannounced).status_code == 413


@pytest.mark.parametrize("start", [b"GET /", b"GET /healthz HTTP/1.1\r\nPadding: "])
def test_an_endless_address_or_header_is_refused_before_any_token(project, start):
    url = httpx.URL(project.url)
    with socket.create_connection((url.host, url.port), timeout=20) as connection:
        connection.sendall((start + b"a" * 2**20)[: 2**20 + 1])
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize(
    ("operation", "body", "limit"),
    [
        ("submit_many", {"plan": ECHO, "runs": [{}] * 1001}, "at most 1000"),
        ("wait_many", {"run_ids": ["r"] * 1001}, "at most 1000"),
        ("run/list", {"limit": 10_001}, "10000"),
        ("wait", {"run_id": "r", "seconds": 61}, "60"),
        ("ask", {"goal": "Go.", "files": [{}] * 101}, "at most 100 "),
    ],
)
def test_what_is_past_a_limit_is_refused_with_its_figure(api, operation, body, limit):
    response = api.post(f"/v1/{operation}", json=body)
    assert response.status_code == 400 and limit in response.json()["error"]


def test_an_artifact_must_match_its_name(api):
    path = f"/v1/artifacts/{hashlib.sha256(b'content').hexdigest()}"
    assert api.put(path, content=b"other").status_code == 400
    assert api.head(path).status_code == api.get(path).status_code == 404
    assert api.put(path, content=b"content").status_code == 204
    assert api.get(path).content == b"content"
    assert api.get("/v1/artifacts/ledger.db").status_code == 400


async def test_errors_come_back_as_the_same_exceptions(project, client):
    graph = parse_plan(ECHO)
    assert await client.submit(graph, {"value": 1}, "same") == await client.submit(graph, {"value": 1}, "same")
    with pytest.raises(Conflict, match="other inputs"):
        await client.submit(graph, {"value": 2}, "same")
    with pytest.raises(NotFound, match="no run 'absent'"):
        await client.wait_many(["same", "absent"])
    with pytest.raises(Refused, match="unknown input"):
        await client.submit(graph, {"valve": 2})
    with pytest.raises(Refused, match="JSON"):
        await client.submit(graph, {"value": [float("nan")]})
    with Proxy(project.url) as proxy, pytest.raises(Unavailable, match="cannot reach"):
        proxy.refuse(True)
        async with remote(proxy.url, TOKEN) as cut_off:
            await cut_off.call(table.CANCEL, RunRequest(run_id="same"))


async def test_many_runs_at_once_each_get_their_own_result(client):
    async def one(value):
        return await client.wait(await client.submit(graph, {"value": value}))

    graph = parse_plan(ECHO)
    singly = await asyncio.gather(*map(one, range(30)))
    together = await client.wait_many(await client.submit_many(graph, [{"value": n} for n in range(30, 1100)]))
    assert [result.output for result in [*singly, *together]] == list(range(1100))
    assert all(result.steps is None for result in together)


async def test_a_long_poll_ends_with_its_time_or_with_another_processs_commit(project, client):
    run_id = await client.submit(parse_plan({"steps": [step("a", "gate", "a")]}))
    assert (await client.call(table.WAIT, WaitRequest(run_id=run_id, seconds=0.05))).state == "RUNNING"
    waiting = asyncio.create_task(client.call(table.WAIT, WaitRequest(run_id=run_id, seconds=60, steps=True)))
    await asyncio.to_thread(project.run, "cancel", run_id, WAYBILL_URL="")
    assert (await asyncio.wait_for(waiting, 20)).steps["a"].state == "CANCELLED"
