"""Paged lists and `validate`, on both databases; and what two orchestrators share."""

import asyncio
import time

import pytest
from waybill.ledger import rows
from waybill.ledger.dead_letters import DeadLetter

from tests.api.support import bearer, on_either_database, on_postgres, post, read_events
from tests.cli.support import step

ASK = {"steps": [step("ok", "user", "Ship it?")]}


@pytest.fixture(params=["sqlite", "postgres"])
async def api(request):
    async with on_either_database(request) as api:
        yield api


async def paged(api, operation, key, limit=2, **body):
    found, cursor = [], None
    while True:
        page = await post(api, operation, limit=limit, cursor=cursor, **body)
        assert len(page[key]) <= limit
        found += page[key]
        if not (cursor := page["next"]):
            return found


async def test_pages_add_up_to_the_whole_list(api):
    names = [f"n{number}" for number in range(5)]
    await post(api, "submit_many", plan=ASK, runs=[{"id": name} for name in names])  # all at the same instant
    await post(api, "submit", plan=ASK, id="elsewhere", project="other", status=200 if api.is_fleet else 400)
    await post(api, "cancel", run_id="n2")
    now = time.time()
    letters = [DeadLetter(now + at // 3, "nowhere", None, "odd", None, name.encode()) for at, name in enumerate(names)]
    await api.service.projects.main.desk.commit(letters)
    for name in names:
        await post(api, "schedule/add", name=name, cron="0 0 1 1 *", plan=ASK)
        await post(api, "token/create", name=name, roles=["read"])

    assert [run["id"] for run in await paged(api, "run/list", "runs")] == names[::-1]
    assert [run["id"] for run in await paged(api, "run/list", "runs", only_open=True)] == ["n4", "n3", "n1", "n0"]
    assert [each["name"] for each in await paged(api, "schedule/list", "schedules")] == names
    assert [each["name"] for each in await paged(api, "token/list", "tokens")] == names[::-1]
    assert [each["subject"] for each in await paged(api, "action/list", "actions")][::2] == names[::-1]
    assert sorted(each["id"] for each in await paged(api, "dead/list", "letters")) == sorted(it.id for it in letters)
    for cursor in ("x", "nan", "1e99"):
        await post(api, "token/list", status=400, cursor=cursor)

    assert await post(api, "validate", plan=ASK) == {"valid": True, "steps": 1, "agents": ["user"]}
    assert "unknown agent" in (await post(api, "validate", status=400, plan={"steps": [step("a", "no")]}))["error"]
    assert "unknown input" in (await post(api, "validate", status=400, plan=ASK, inputs={"x": 1}))["error"]


async def test_a_page_of_steps_says_what_status_says_and_reads_little(api, monkeypatch):
    steps = [
        step("each", "user", "{{ item }}?", for_each=list(range(120))),
        step("checked", "user", "?", wait_for=[], accept=[{"expect": "{{ false }}"}], on_failure="ask_commander"),
        step("last", "user", "?", wait_for=["each", "checked"]),
    ]
    await post(api, "submit", id="r", plan={"steps": steps})
    await post(api, "wait", run_id="r")
    for step_id in ("each[7]", "checked"):
        await post(api, "answer", run_id="r", step_id=step_id, text="approve")
    whole = (await post(api, "wait", run_id="r", steps=True))["steps"]
    assert whole["last"]["reason"] and whole["checked"]["question"]["kind"] == "decision"
    for limit in (1, 50):
        listed = sorted(await paged(api, "step/list", "steps", limit, run_id="r"), key=lambda it: it.pop("position"))
        assert [(each.pop("id"), each) for each in listed] == list(whole.items())
    assert [
        each["id"] for each in await paged(api, "step/list", "steps", run_id="r", states=["DONE"], prefix="each[")
    ] == ["each[7]"]

    read, read_step = [], rows.read_step
    monkeypatch.setattr(rows, "read_step", lambda body: read.append(body) or read_step(body))
    await post(api, "step/list", run_id="r", cursor="each[50]", limit=5)
    assert 5 <= len(read) < 10


async def test_two_orchestrators_share_events_and_revocations(database_url, tmp_path):
    async with on_postgres(database_url, tmp_path) as one, on_postgres(database_url, tmp_path) as two:
        token = (await post(one, "token/create", name="ci", roles=["submit"], project="shop"))["token"]
        async with two.http.stream("GET", "/v1/events/stream", headers=bearer(token)) as response:
            await post(one, "submit", plan=ASK, id="not-the-shops")
            await asyncio.gather(*(post((one, two)[n % 2], "submit", token, plan=ASK, id=f"r{n}") for n in range(20)))
            total = sum([(await post(one, "wait", token, run_id=f"r{n}"))["seq"] for n in range(20)])
            events = read_events(response)
            seen = [await anext(events) for _ in range(total)]
            assert [int(each["id"]) for each in seen] == list(range(1, total + 1))
            assert len({(each["data"]["run_id"], each["data"]["seq"]) for each in seen}) == total

            await post(one, "token/revoke", name="ci", project="shop")
            await post(two, "whoami", token, 401)
            await post(two, "cancel", run_id="r0", project="shop")
            assert [event async for event in events] == []
