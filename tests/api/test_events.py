"""Following receipts: as server-sent events, and through each form of the client."""

import asyncio
import getpass

import pytest
from waybill.files import parse_plan
from waybill.operations import events, table
from waybill.operations.local import Undriven, local
from waybill.operations.requests import AnswerRequest, PruneRequest, RunRequest

from tests.api.support import post, read_events, served
from tests.cli.support import step, team

FAN = parse_plan({"steps": [step("a", "echo", "{{ item }}", for_each=list(range(8)))]})
ASK = parse_plan({"steps": [step("ok", "user", "Ship it?"), step("b", "echo", 1)]})


@pytest.fixture
async def api(tmp_path_factory):
    async with served(tmp_path_factory, default=team("echo")) as api:
        yield api


async def stored(api, run_id):
    return (await post(api, "receipts", run_id=run_id))["receipts"]


async def test_a_projects_stream_resumes_anywhere_without_a_gap_or_a_repeat(api, monkeypatch):
    monkeypatch.setattr(events, "RECEIPT_PAGE", 7)  # so that pages end inside commits
    seen = []

    async def read_in_pieces():
        while sum(not each["data"]["step_id"] and each["data"]["state"] == "DONE" for each in seen) < 4:
            headers = {"Last-Event-ID": seen[-1]["id"]} if seen else {}
            async with api.http.stream("GET", "/v1/events/stream", headers=headers) as response:
                assert response.headers["content-type"].startswith("text/event-stream")
                async for event in read_events(response):
                    seen.append(event)
                    if len(seen) % 11 == 0 or (not event["data"]["step_id"] and event["data"]["state"] == "DONE"):
                        break

    reading = asyncio.create_task(read_in_pieces())
    run_ids = await api.remote.submit_many(FAN, [{}] * 4)
    await asyncio.wait_for(reading, 60)
    assert [int(each["id"]) for each in seen] == list(range(1, len(seen) + 1))
    for run_id in run_ids:
        assert [each["data"] for each in seen if each["data"]["run_id"] == run_id] == await stored(api, run_id)


async def test_a_runs_stream_ends_with_the_run(api):
    run_id = await api.remote.submit(FAN)
    path = f"/v1/runs/{run_id}/events"
    async with api.http.stream("GET", path, params={"after": 1}) as response:
        *receipts, end = [event async for event in read_events(response)]
    assert [each["data"] for each in receipts] == (await stored(api, run_id))[1:]
    assert end == {"event": "end", "data": {"state": "COMPLETED"}}
    last = int(receipts[-1]["id"])
    for after, status in ((last, 204), ("now", 204), (last + 1, 409), ("soon", 400), (-1, 400)):
        assert (await api.http.get(path, headers={"Last-Event-ID": str(after)})).status_code == status, after
    assert (await api.http.get("/v1/runs/absent/events")).status_code == 404


async def test_each_client_follows_a_run_and_its_receipts_name_who_acted(api):
    run_id = await api.remote.submit(ASK)
    early = [event async for event in api.remote.follow(run_id, until_blocked=True)]
    async with local(api.embedded.backend.settings) as other:  # as another process, which wakes nobody here
        await other.call(table.ANSWER, AnswerRequest(run_id=run_id, step_id="ok", text="approve"))
        for client in (api.remote, api.embedded, other):
            late = [event async for event in client.follow(run_id, early[-1].id)]
            assert [event.receipt.model_dump(mode="json") for event in early + late] == await stored(api, run_id)
    actors = {event.receipt.kind: event.receipt.actor for event in early + late}
    assert (actors["submitted"], actors["answered"]) == ("token:operator", f"user:{getpass.getuser()}")
    assert (await api.remote.call(table.REPLAY, RunRequest(run_id=run_id))).equal


async def test_following_a_run_that_nobody_drives(api):
    backend = api.embedded.backend
    async with local(backend.settings, backend.team_file) as other:
        run_id = await other.submit(FAN)
        with pytest.raises(Undriven):
            [event async for event in other.follow(run_id)]
    assert [event async for event in api.embedded.follow(run_id)][-1].receipt.state == "DONE"


async def test_pruned_runs_are_passed_over_even_if_their_id_is_used_again(api):
    await api.remote.wait(await api.remote.submit(FAN))
    waiting = await api.remote.submit(ASK)
    await api.remote.wait(await api.remote.submit(FAN, run_id="again"))
    await asyncio.sleep(0.02)
    assert (await api.remote.call(table.PRUNE, PruneRequest(runs=True, older_than=0.001))).runs == 2
    await api.remote.wait(await api.remote.submit(FAN, run_id="again"))
    page = await post(api, "events")
    assert [each["receipt"] for each in page["events"]] == await stored(api, waiting) + await stored(api, "again")
    assert (await post(api, "events", after="now", seconds=0))["after"] == page["after"] == page["events"][-1]["id"]
