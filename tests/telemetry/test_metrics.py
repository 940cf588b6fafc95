import asyncio
import json
import re
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from waybill.contracts.errors import Unavailable
from waybill.contracts.topology import REPORTS
from waybill.files import parse_team
from waybill.ledger.transaction import Transaction
from waybill.operations.access import Projects
from waybill.operations.embedded import embedded
from waybill.operations.team_file import TeamFile
from waybill.settings import Settings
from waybill.telemetry.catalog import METRICS

from tests.api.support import api_of, bearer, post
from tests.telemetry.support import samples

AGENT = """
import pathlib, time

def work(input, ctx):
    while input == "wait" and not pathlib.Path(__file__).with_name("go").exists():
        time.sleep(0.01)
    ctx.usage(tokens=10, cost_usd=0.25)
"""
TEAM = {"agents": {name: {"python": "measured:work", "concurrency": 1} for name in ("work", "idle")}}


@pytest.fixture
async def api(tmp_path):
    (tmp_path / "measured.py").write_text(AGENT)
    async with AsyncExitStack() as stack:
        backends = []
        for project in ("default", "shop"):
            settings = Settings(home=tmp_path / "home", project=project, metrics_token="scraper")
            team = TeamFile(parse_team(TEAM), tmp_path / "waybill.yaml")
            backends.append((await stack.enter_async_context(embedded(settings, team, (), is_service=True))).backend)
        yield await stack.enter_async_context(api_of(Projects(*backends)))


def steps(count, prefix="s", **fields):
    return [{"id": f"{prefix}{at}", "agent": "work", "input": "wait", "wait_for": [], **fields} for at in range(count)]


async def scrape_until(api, key, value):
    async with asyncio.timeout(60):
        while (found := samples(await api.http.get("/metrics"))).get(key) != value:
            await asyncio.sleep(0.02)
    return found


async def test_the_backlog_and_what_a_run_adds_up_to(api, tmp_path):
    plan = {"steps": [*steps(3, "k", keys=["one"]), *steps(2)]}
    await post(api, "submit", id="a-runs-id", plan=plan)
    found = await scrape_until(api, ("running_steps", "default", "work"), 1)
    gauges = ("ready_steps", "held_steps", "backlog_steps", "mailbox_depth")
    assert [found[name, "default", "work"] for name in gauges] == [2, 2, 3, 2]
    assert found["mailbox_age_seconds", "default", "work"] > 0 == found["mailbox_age_seconds", "default", "idle"]
    assert found["backlog_steps", "default", "idle"] == found["backlog_steps", "shop", "work"] == 0
    assert found["open_runs", "default"] == found["orchestrator_ready", "default"] == 1
    assert (await api.http.get("/v1/backlog")).json()["agents"] == {
        "work": {"ready": 2, "running": 1, "backlog": 3},
        "idle": {"ready": 0, "running": 0, "backlog": 0},
    }

    (tmp_path / "go").touch()
    found = await scrape_until(api, ("runs_total", "default", "COMPLETED"), 1)
    counted = ("tokens_total", "cost_usd_total", "step_seconds_count", "backlog_steps", "lease_expiries_total")
    assert [found[name, "default", "work"] for name in counted] == [50, 1.25, 5, 0, 0]
    assert found["transitions_total", "default", "work", "DONE"] == 5
    assert found["run_seconds_count", "default"] == 1 and found["mailbox_wait_seconds_count", "default", "work"] >= 3
    assert found["tokens_total", "shop", "work"] == 0 and "a-runs-id" not in str(found)
    assert (await post(api, "replay", run_id="a-runs-id"))["equal"]


async def test_a_failed_commit_and_a_repeat_count_no_work_twice(api, monkeypatch):
    broker, stage, failures = api.service.projects.main.orchestrator.broker, Transaction.stage, []
    publish = broker.publish

    reports = []

    async def twice(address, body):
        reports.extend(json.loads(body) if address == REPORTS else [])
        for _ in range(2 if address == REPORTS else 1):
            await publish(address, body)

    def failing_once(self, name, counter, changes, others):
        stage(self, name, counter, changes, others)
        if not failures and any(b'"kind":"done"' in each.body for each in changes.receipts):
            failures.append(name)
            raise Unavailable("the disk is full")

    monkeypatch.setattr(broker, "publish", twice)
    monkeypatch.setattr(Transaction, "stage", failing_once)
    await publish(REPORTS, b"not an envelope")
    await post(api, "submit", plan={"steps": steps(1, input="go")})
    found = await scrape_until(api, ("runs_total", "default", "COMPLETED"), 1)
    assert failures and found["tokens_total", "default", "work"] == 10
    assert found["transitions_total", "default", "work", "DONE"] == 1
    assert found["duplicates_dropped_total", "default"] >= 1
    assert found["stale_writes_fenced_total", "default", "work"] == 0
    assert found["dead_letters", "default"] == found["dead_lettered_total", "default"] == 1

    await publish(REPORTS, json.dumps(reports[-1] | {"message_id": "after-its-attempt-closed"}).encode())
    found = await scrape_until(api, ("stale_writes_fenced_total", "default", "work"), 1)
    assert found["tokens_total", "default", "work"] == 10


async def test_each_token_sees_what_is_its_own(api):
    async def projects(headers):
        return {key[1] for key in samples(await api.http.get("/metrics", headers=headers))}

    shop = bearer((await post(api, "token/create", project="shop", name="reader", roles=["read"]))["token"])
    assert await projects(shop) == {"shop"} == await projects(bearer("scraper") | {"Waybill-Project": "shop"})
    assert await projects({}) == await projects(bearer("scraper")) == {"default", "shop", None}
    for path in ("/metrics", "/v1/backlog"):
        assert (await api.http.get(path, headers=shop | {"Waybill-Project": "default"})).status_code == 403
        assert (await api.http.get(path, headers=bearer("scrape"))).status_code == 401
        assert (await api.http.get(path, headers=bearer("scraper"))).status_code == 200
    await post(api, "overview", "scraper", 401)


def test_the_manual_lists_every_metric():
    page = (Path(__file__).parents[2] / "docs/observability.md").read_text()
    assert set(re.findall(r"^\| `(waybill_\w+)` \| (\w+)", page, re.MULTILINE)) == {
        (name, metric.kind) for name, metric in METRICS.items()
    }
