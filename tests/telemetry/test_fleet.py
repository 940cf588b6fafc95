"""Traces, logs, metrics and readiness of real processes on real servers."""

import json
from contextlib import contextmanager
from functools import partial
from urllib.parse import urlsplit

import httpx
import pytest
from waybill.contracts.topology import REPORTS, mailbox

from tests.api.support import bearer
from tests.fleet import Fleet, harness, until
from tests.fleet.plans import does, step
from tests.servers import clean_environment
from tests.telemetry.receiver import SECRET, paths
from tests.telemetry.support import samples

HTTP = httpx.Client(trust_env=False, verify=False, timeout=30)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, postgres, rabbitmq, redis_server, receiver):
    urls = postgres.start().new_database(), rabbitmq.start().new_vhost(), redis_server.start().new_database()
    settings = {"log_level": "DEBUG", "worker_listen": "127.0.0.1:0", "worker_metrics_token": "scraper"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(harness, "clean_environment", partial(clean_environment, **receiver.variables))
        with Fleet(tmp_path_factory.mktemp("fleet"), *urls, {"work": harness.WORK}, **settings) as fleet:
            yield fleet
    postgres.drop_database(urls[0])
    rabbitmq.delete_vhost(urls[1])


def lines(service, event=None):
    found = [json.loads(line) for line in service.log().rpartition("\n")[0].splitlines()]
    return [line for line in found if event in (None, line["event"])]


def url_of(service):
    return service.url or lines(service, "serving health and metrics")[0]["url"]


def await_readiness(service, why=None):
    until(lambda: HTTP.get(f"{url_of(service)}/readyz").json().get("error") == why, f"{service.name} to say {why}")
    assert HTTP.get(f"{url_of(service)}/healthz").status_code == 200


def scrape(fleet, service):
    return samples(HTTP.get(f"{url_of(service)}/metrics", headers=bearer(fleet.token if service.url else "scraper")))


def total(fleet, *key):
    return sum(scrape(fleet, each).get(key, 0) for each in fleet.orchestrators)


def test_a_takeover_is_counted_logged_and_traced(fleet, receiver):
    workers = fleet.scale(orchestrators=2, workers=2)
    run = fleet.api.submit(step("a", does("hold", value="private")))
    first = fleet.facts.await_starts(run)
    for each in fleet.orchestrators:
        assert scrape(fleet, each)["backlog_steps", "default", "work"] == 1
    frozen = fleet.services[first.worker]
    assert scrape(fleet, frozen)["worker_busy_slots", "default", "work"] == 1
    frozen.freeze()
    fleet.facts.await_starts(run, 2)
    fleet.facts.open_gate(run)
    fleet.api.wait(run)
    frozen.thaw()

    spans = receiver.trace(run, process=2)
    attempt = "step a > invoke_agent work"
    assert paths(spans) == ["step a", *[attempt] * 2, *[f"{attempt} > process work"] * 2]
    assert {span.service for span in spans} == {"waybill-orchestrator", "waybill-worker"}
    (lost,) = (span for span in spans if span.about.get("error.type") == "lease_expired")
    assert lost.about["waybill.owner_epoch"] == first.epoch and lost.seconds > fleet.lease_seconds / 2
    assert total(fleet, "lease_expiries_total", "default", "work") == 1
    assert total(fleet, "transitions_total", "default", "work", "DONE") == 1

    ids = {"task_id": f"{run}/a", "run_id": run, "step_id": "a", "trace_id": lost.trace}
    (expiry,) = (line for each in fleet.orchestrators for line in lines(each, "a lease expired"))
    assert expiry.items() >= (ids | {"owner_epoch": first.epoch, "level": "warning"}).items()
    (other,) = set(workers) - {frozen}
    done = next(line for line in lines(other, "sent") if line["kind"] == "step.done")
    heard = [line for each in fleet.orchestrators for line in lines(each, "received")]
    assert done.items() >= ids.items() and done["owner_epoch"] > first.epoch and done["correlation_id"]
    assert any(line | {"timestamp": 0} == done | {"event": "received", "timestamp": 0} for line in heard)
    assert "private" not in fleet.logs() and SECRET not in fleet.logs()

    assert scrape(fleet, other)["worker_attempts_total", "default", "work", "done"] == 1
    for headers in ({}, bearer(fleet.token), bearer("")):
        headers = {name: value.strip() for name, value in headers.items()}
        assert HTTP.get(f"{url_of(other)}/metrics", headers=headers).status_code == 401


def test_spans_that_a_killed_orchestrator_had_not_sent_come_from_the_next(fleet, receiver):
    fleet.scale()
    successor = fleet.start_orchestrator()
    fleet.await_ready(successor)
    successor.freeze()
    (doomed,) = set(fleet.orchestrators) - {successor}
    receiver.is_deaf = True
    try:
        run = fleet.api.submit(step("a", {"value": 1}, when=False), step("b", "Go on?", agent="user", wait_for=["a"]))
        until(lambda: receiver.unheard, "the first spans to be on their way")
        doomed.kill()
    finally:
        receiver.is_deaf = False
        successor.thaw()
    fleet.api.call("cancel", run_id=run)
    assert paths(receiver.trace(run, step=2)) == ["step a", "step b"]


def test_a_librarys_line_is_json_too(fleet):
    fleet.scale()
    (orchestrator,) = fleet.orchestrators
    with pytest.raises(httpx.TransportError):
        HTTP.get(orchestrator.url.replace("http:", "https:"))
    until(lambda: any(it.get("logger") == "uvicorn.error" for it in lines(orchestrator)), "uvicorn's warning")


@contextmanager
def meanwhile(harm, mend):
    harm()
    try:
        yield
    finally:
        mend()


def test_a_read_only_or_full_database(fleet, postgres):
    fleet.scale()
    (orchestrator,), set_read_only = fleet.orchestrators, partial(postgres.set_read_only, fleet.urls["database"])
    with meanwhile(partial(set_read_only, True), partial(set_read_only, False)):
        until(lambda: not fleet.is_ready(orchestrator) and "read-only" in orchestrator.log(), "the cause in the log")
        await_readiness(orchestrator, "it cannot write to the ledger")
        assert scrape(fleet, orchestrator)["orchestrator_ready", "default"] == 0
    await_readiness(orchestrator)

    # PostgreSQL's own error for a table that cannot grow, while the probe's table still has room.
    full = """CREATE FUNCTION is_full() RETURNS trigger AS 'BEGIN RAISE disk_full; END' LANGUAGE plpgsql;
        CREATE TRIGGER is_full BEFORE INSERT ON receipts EXECUTE FUNCTION is_full()"""
    sql = partial(postgres._client, "psql", fleet.urls["database"], "--command")
    with meanwhile(partial(sql, full), partial(sql, "DROP FUNCTION is_full CASCADE")):
        assert fleet.api.try_call("submit", plan={"steps": [step("a")]}) is None
        await_readiness(orchestrator, "it cannot write to the ledger")
        assert "disk_full" in orchestrator.log()
    await_readiness(orchestrator)


def test_a_memory_alarm(fleet, rabbitmq):
    services = *fleet.scale(), *fleet.orchestrators
    with meanwhile(partial(rabbitmq.set_memory_alarm, True), partial(rabbitmq.set_memory_alarm, False)):
        for each in services:
            await_readiness(each, "the broker is not taking its messages")
    for each in services:
        await_readiness(each)


def test_deleted_queues(fleet, rabbitmq):
    (worker,), (orchestrator,), url = fleet.scale(), fleet.orchestrators, fleet.urls["broker"]
    with meanwhile(orchestrator.freeze, orchestrator.thaw):
        rabbitmq.delete_queue(url, mailbox("default", "work"))
        await_readiness(worker, "it cannot read one of its queues")
    await_readiness(worker)  # with no request to prompt it, the orchestrator declares the mailbox again

    limit = f"vhost-limits{urlsplit(url).path}/max-queues"
    with meanwhile(partial(rabbitmq.api, "PUT", limit, {"value": 0}), partial(rabbitmq.api, "DELETE", limit)):
        rabbitmq.delete_queue(url, REPORTS)
        await_readiness(orchestrator, "it is not reading reports from the broker")
    await_readiness(orchestrator)


def test_a_draining_worker_is_healthy_but_not_ready(fleet):
    (worker,) = fleet.scale()
    run = fleet.api.submit(step("a", does("hold")))
    fleet.facts.await_gate(run)
    worker.terminate()
    await_readiness(worker, "it is stopping")
    fleet.facts.open_gate(run)
    assert worker.wait() == 0 and fleet.api.wait(run)
