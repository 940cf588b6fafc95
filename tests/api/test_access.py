"""Who may do what: every route of the real app, and the life of a token."""

import asyncio
import json
import re
from dataclasses import replace

import httpx
import pytest
import pytest_asyncio
from fastapi.routing import iter_route_contexts
from waybill.api import streams
from waybill.api.app import make_app
from waybill.api.rates import Rates
from waybill.contracts.errors import Denied, TooFast
from waybill.files import parse_plan
from waybill.operations import table
from waybill.operations.callers import ROLES
from waybill.operations.remote import remote
from waybill.operations.requests import Nothing, RunRequest

from tests.api.support import bearer, post, read_events, served
from tests.cli.support import TOKEN, step, team

pytestmark = pytest.mark.asyncio(loop_scope="module")
HEALTH = {"/healthz", "/readyz"}
ASK = {"budget": {"cost_usd": 1}, "steps": [step("ok", "user", "Ship it?")]}
# Written out, so that a change to who may change things is made twice, and on purpose.
WRITERS = {
    "submit": {"submit", "submit_many", "cancel", "job/start", "job/gather"},
    "approve": {"answer", "budget", "retry", "replan"},
    "admin": {
        "team/apply",
        "token/create",
        "token/revoke",
        "token/list",
        "prune",
        "rebuild",
        "schedule/add",
        "dead/show",
    },
}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def api(tmp_path_factory):
    plans = {"0" * 64: parse_plan(ASK)}  # under the name that stands for every part of a path
    async with served(tmp_path_factory, plans, default=team("echo"), other=team("count")) as api:
        api.tokens = {role: await make(api, role, role) for role in ROLES}
        api.outsider = await make(api, "outsider", "admin", project="other")
        yield api


async def make(api, name, *roles, **more):
    return (await post(api, "token/create", name=name, roles=roles, **more))["token"]


async def asking(api, run_id, token=TOKEN):
    await post(api, "submit", token, plan=ASK, id=run_id)
    assert (await post(api, "wait", token, run_id=run_id))["state"] == "BLOCKED"


def routes_of(app):
    """Each method and path that the app routes, with the role that its description states, if it has one."""
    described = app.openapi()["paths"]
    for route in iter_route_contexts(app.routes):
        pattern = re.sub(r":\w+}", "}", route.path)
        for method in sorted(route.methods or ("GET", "POST")):  # a mount takes any
            about = described.get(pattern, {}).get(method.lower())
            if about and about.get("security") != []:
                assert about.get("x-role") in ROLES, f"{method} {pattern} states no role"
            assert about or method == "HEAD" or not pattern.startswith("/v1/"), f"{method} {pattern} is not described"
            yield method, re.sub(r"{\w+}", "0" * 64, pattern) or "/", about and about.get("x-role")


async def test_every_route_refuses_no_token_a_revoked_one_a_wrong_role_and_another_projects(api):
    revoked, expired = await make(api, "revoked", "admin"), await make(api, "expired", "admin", expires_in="1ms")
    await post(api, "token/revoke", name="revoked")
    routes = list(routes_of(make_app(replace(api.service, authenticators=[]))))
    assert {path for _, path, _ in routes} > {operation.path for operation in table.OPERATIONS} | {"/openapi.json"}

    async def refusal(method, path, headers):
        async with anonymous.stream(method, path, headers=headers, content=b"[]") as response:
            if response.status_code not in (401, 403) or method == "HEAD":
                return response.status_code, None
            return response.status_code, json.loads(await response.aread())["rule"]

    async with httpx.AsyncClient(base_url=api.url, trust_env=False) as anonymous:
        for method, path, role in [*routes, ("GET", "/metrics", None), ("GET", "/healthz/../openapi.json", None)]:
            if path in api.service.open_paths:
                assert role is None
                continue
            cases = [
                ({}, 401, "token"),
                (bearer("wbt_" + "a" * 43), 401, "token"),
                (bearer(revoked), 401, "revoked"),
                (bearer(expired), 401, "expired"),
                (bearer(api.outsider) | {"Waybill-Project": "default"}, 403, "project"),
            ]
            if role not in (None, "read"):
                cases += [(bearer(api.tokens[held]), 403, "role") for held in ROLES if held not in (role, "admin")]
            for headers, status, rule in cases:
                assert await refusal(method, path, headers) == (status, None if method == "HEAD" else rule), (
                    method,
                    path,
                )
            if role and path != table.REPLAN.path:
                assert (await refusal(method, path, bearer(api.tokens[role])))[0] not in (401, 403), (method, path)
        assert [(await anonymous.get(path)).status_code for path in HEALTH] == [200, 200]
        # Whatever else is open is a way to sign in, and gives nothing to one who does not.
        for path in api.service.open_paths - HEALTH:
            assert "set-cookie" not in (await anonymous.get(path)).headers


async def test_what_changes_things_needs_its_role(api):
    roles = {operation.name: operation.role for operation in table.OPERATIONS}
    assert all(roles[name] == role for role, names in WRITERS.items() for name in names)
    await asking(api, "roles", api.tokens["submit"])
    for held in ("submit", "approve"):
        await post(api, "replan", api.tokens[held], 403, run_id="roles", plan=ASK)
    await post(api, "budget", api.tokens["approve"], run_id="roles", limits={"cost_usd": 2})
    both = await make(api, "both", "submit", "approve")
    await post(api, "replan", both, run_id="roles", plan=ASK | {"name": "again"}, confirmed=True)
    await post(api, "cancel", api.tokens["admin"], run_id="roles")
    receipts = (await post(api, "receipts", api.tokens["read"], run_id="roles"))["receipts"]
    assert [(each["kind"], each["actor"]) for each in receipts if each["actor"] != "orchestrator"] == [
        ("submitted", "token:submit"),
        ("budget_set", "token:approve"),
        ("replanned", "token:both"),
        ("stopping", "token:admin"),
    ]
    assert (await post(api, "replay", run_id="roles"))["equal"]


async def test_answers_in_one_commit_each_name_their_own_actor(api):
    names = [f"person{number}" for number in range(5)]
    tokens = [await make(api, name, "approve") for name in names]
    await post(api, "submit", id="many", plan={"steps": [step(name, "user", "?", wait_for=[]) for name in names]})
    await asyncio.gather(
        *(
            post(api, "answer", token, run_id="many", step_id=name, text="approve")
            for name, token in zip(names, tokens, strict=True)
        )
    )
    answered = [each for each in (await post(api, "receipts", run_id="many"))["receipts"] if each["kind"] == "answered"]
    assert {(each["step_id"], each["actor"]) for each in answered} == {(name, f"token:{name}") for name in names}


async def test_a_projects_admin_sees_and_reaches_only_its_own(api):
    await asking(api, "ours")
    await post(api, "schedule/add", name="nightly", cron="0 0 1 1 *", plan=ASK)
    outsider = api.outsider
    for name in ("status", "cancel", "receipts", "events", "step/list", "rebuild", "output"):
        await post(api, name, outsider, 404, run_id="ours")
    await post(api, "token/revoke", outsider, 404, name="read")
    await post(api, "schedule/remove", outsider, 404, name="nightly")
    await post(api, "submit", outsider, 400, plan={"steps": [step("a", "echo")]})
    assert (await post(api, "events", outsider, seconds=0))["events"] == []

    await post(api, "submit", outsider, id="ours", plan={"steps": [step("a", "count", "theirs")]})
    assert (await post(api, "wait", outsider, run_id="ours"))["output"] == "theirs"
    assert (await post(api, "status", run_id="ours"))["state"] == "BLOCKED"
    await asyncio.sleep(0.3)  # for each runtime to have told the home of its workers
    overview = await post(api, "overview", outsider)
    assert ([run["id"] for run in overview["runs"]], list(overview["agents"])) == (["ours"], ["count"])
    made = await make(api, "read", "admin", token=outsider)
    assert (await post(api, "whoami", made))["project"] == "other"
    assert [each["name"] for each in (await post(api, "token/list", outsider))["tokens"]] == ["read", "outsider"]
    async with remote(api.url, made, "default") as client:
        with pytest.raises(Denied, match="belongs to project 'other'") as denied:
            await client.call(table.STATUS, RunRequest(run_id="ours"))
    assert denied.value.rule == "project"
    assert "--also third=" in (await post(api, "submit", status=400, project="third", plan=ASK))["error"]
    await post(api, "overview", status=400, project="../default")


async def test_revoking_ends_streams_long_polls_and_requests_under_way(api, monkeypatch):
    monkeypatch.setattr(streams, "IDLE_CHECK_SECONDS", 3600)  # so that only the check before each piece can stop it
    await asking(api, "watched")
    token, go_on = await make(api, "watcher", "approve"), asyncio.Event()

    async def held_back():
        yield b"{"
        await go_on.wait()
        yield b'"run_id": "watched", "step_id": "ok", "text": "approve"}'

    answer = asyncio.create_task(api.http.post("/v1/answer", content=held_back(), headers=bearer(token)))
    poll = asyncio.create_task(post(api, "events", token, 401, run_id="watched", after="now"))
    async with api.http.stream("GET", "/v1/runs/watched/events?after=now", headers=bearer(token)) as response:
        await asyncio.sleep(0.2)
        await post(api, "token/revoke", name="watcher")
        go_on.set()
        assert (await answer).status_code == 401
        await post(api, "cancel", run_id="watched")
        assert [event async for event in read_events(response)] == []
    assert (await poll)["rule"] == "revoked"

    monkeypatch.setattr(streams, "IDLE_CHECK_SECONDS", 0.01)
    token = await make(api, "watcher", "read")  # the name is free again
    async with api.http.stream("GET", "/v1/events/stream?after=now", headers=bearer(token)) as response:
        await post(api, "token/revoke", name="watcher")
        await asyncio.wait_for(response.aread(), 10)


async def test_actions_outside_runs_and_refusals_are_noted_without_secrets(api):
    admin = await make(api, "boss", "admin", project="noted")
    reader = await make(api, "reader", "read", token=admin)
    await post(api, "token/create", admin, 409, name="reader", roles=["admin"])
    await post(api, "token/create", admin, 400, name="operator", roles=["admin"])
    for _ in range(3):
        await post(api, "prune", reader, 403)
    await post(api, "prune", admin, 403, project="default")
    noted = (await post(api, "action/list", admin))["actions"]
    assert [tuple(each.values())[1:] for each in reversed(noted)] == [
        ("token:operator", "token/create", "boss", "done", None),
        ("token:boss", "token/create", "reader", "done", None),
        ("token:boss", "token/create", "reader", "failed", None),
        ("token:boss", "token/create", "operator", "failed", None),
        ("token:reader", "prune", None, "refused", "role"),
        ("token:boss", "any request", "default", "refused", "project"),
    ]
    stored = b"".join(file.read_bytes() for file in api.folder.home.glob("ledger.db*"))
    assert b"boss" in stored and not any(secret.encode() in stored for secret in (admin, reader, TOKEN))


async def test_past_the_rate_only_that_token_is_refused(api, monkeypatch):
    monkeypatch.setattr(api.service, "rates", Rates(per_second=0.001, burst=3))
    for token, status in ((api.tokens["read"], 200), ("wrong", 401), (api.tokens["submit"], 200)):
        responses = [await api.http.post("/v1/whoami", headers=bearer(token)) for _ in range(4)]
        assert [response.status_code for response in responses] == [status] * 3 + [429]
    assert (responses[-1].headers["Retry-After"], responses[-1].json()["rule"]) == ("1", "rate")
    assert (await api.http.get("/healthz", headers=bearer(token))).status_code == 200
    async with remote(api.url, token) as client:
        with pytest.raises(TooFast):
            await client.call(table.WHOAMI, Nothing())
