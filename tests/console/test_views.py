"""The operations that the console reads, on both databases."""

import pytest
from waybill.files import parse_plan
from waybill.ledger import rows
from waybill.operations.views.folding import MAX_BOXES, fold

from tests.api.support import on_either_database, on_postgres, post, served
from tests.cli.support import step, team


@pytest.fixture(params=["sqlite", "postgres"])
async def api(request):
    async with on_either_database(request) as api:
        yield api


async def submit(api, run_id, *steps, **options):
    await post(api, "submit", id=run_id, plan={"steps": steps, **options})
    await post(api, "wait", run_id=run_id)


async def members(api, **body):
    return [each["id"] for each in (await post(api, "run/members", run_id="r", **body))["steps"]]


async def test_a_large_run_is_read_in_parts(api, monkeypatch):
    checked = step("ask", "user", "{{ item }}?", accept=[{"expect": "{{ output }}"}])
    each = {"id": "each", "for_each": list(range(120)), "steps": [checked, step("then", "user")]}
    wide = [step(f"each-{number}", "user", wait_for=["each"]) for number in range(100)]
    await submit(api, "r", each, *wide, step("end", "user", wait_for=[it["id"] for it in wide]))
    await submit(api, "r0", step("other", "user"), name="Neighbour")
    for step_id in ("each[10].ask", "each[10].then", "each[2].ask"):
        await post(api, "answer", run_id="r", step_id=step_id, text="approve")

    read, read_step = [], rows.read_step
    monkeypatch.setattr(rows, "read_step", lambda body: read.append(body) or read_step(body))
    fan_out, folded, end = (await post(api, "run/outline", run_id="r"))["boxes"]
    assert 0 < len(read) < 10
    assert (fan_out["total"], fan_out["tally"], fan_out["asking"]) == (120, {"WORKING": 119, "DONE": 1}, 119)
    assert (folded["last"], folded["tally"], folded["needs"], end["needs"]) == ("each-99", {"PENDING": 100}, [0], [1])
    assert end["step"]["reason"] == "waits for 100 earlier steps"
    inner = (await post(api, "run/outline", run_id="r", within="each[2]"))["boxes"]
    assert [(it["id"], it["step"]["state"]) for it in inner] == [
        ("each[2].ask", "VERIFIED"),
        ("each[2].then", "BLOCKED"),
    ]
    await post(api, "run/outline", run_id="r", within="end", status=404)

    assert await members(api, step_id="each", which="items", offset=9, limit=2) == ["each[9]", "each[10]"]
    assert await members(api, step_id="each", which="items", state="DONE") == ["each[10]"]
    assert await members(api, step_id="each[3]") == ["each[3].ask", "each[3].then"]
    assert await members(api, first=1, count=100, offset=98) == ["each-98", "each-99"]
    assert await members(api, which="all", having="evidence") == ["each[2].ask", "each[10].ask"]
    detail = await post(api, "run/step", run_id="r", step_id="each[2].ask")
    assert (detail["input"], detail["output"], detail["definition"]) == ({"data": "2?"}, True, checked)

    everything = (await post(api, "receipts", run_id="r"))["receipts"]
    trail = await post(api, "run/receipts", run_id="r", step_id="each[2].ask")
    assert trail == {"receipts": [it for it in everything if it["step_id"] == "each[2].ask"], "more": False}
    assert await post(api, "run/receipts", run_id="r", after=3, limit=2) == {"receipts": everything[3:5], "more": True}
    timeline = await post(api, "run/timeline", run_id="r")
    assert [mark[1] for mark in timeline["marks"] if mark[0] == "each[2].ask"][-2:] == ["DONE", "VERIFIED"]
    assert not any("[10]" in mark[0] for mark in timeline["marks"])
    assert (await post(api, "run/timeline", run_id="r", after=timeline["seq"]))["marks"] == []

    attention = await post(api, "attention")
    assert attention["total_questions"] == 120
    assert [(it["run_id"], it["beneath"]) for it in attention["questions"]] == [*[("r", 119)] * 3, ("r0", 1)]
    assert (await post(api, "attention", run_id="r0"))["total_questions"] == 1
    assert [run["id"] for run in (await post(api, "run/list", search="neighB", state="BLOCKED"))["runs"]] == ["r0"]
    assert (await post(api, "run/list", state="FAILED"))["runs"] == []


async def test_a_step_that_no_worker_serves_is_stuck_and_holds_its_key(database_url, tmp_path):
    async with on_postgres(database_url, tmp_path) as api:
        await post(api, "team/apply", team=team("echo"))
        await post(api, "submit", id="r", plan={"steps": [step("each", "echo", for_each=[1, 2, 3], keys=["door"])]})
        (stuck,) = (await post(api, "attention"))["stuck"]
        assert stuck["step_id"] == "each[0]" and "no worker serves agent 'echo'" in stuck["reason"]
        (hold,) = (await post(api, "fleet"))["holds"]
        assert (hold["what"], hold["holders"], hold["waiting"]) == ("door", ["r/each[0]"], 2)
        assert (await post(api, "project/list"))["projects"] == ["default"]
        assert "<title>Waybill</title>" in (await api.http.get("/")).text


async def test_a_step_that_waits_to_retry_is_stuck(tmp_path_factory):
    async with served(tmp_path_factory, default={"agents": {"away": {"command": ["sh", "-c", "exit 75"]}}}) as api:
        await post(api, "submit", id="r", plan={"steps": [step("a", "away", retry_delay="4m")]})
        after = 0
        while not (stuck := (await post(api, "attention"))["stuck"]):
            after = (await post(api, "events", run_id="r", after=after))["after"]
        assert "attempt 1 failed; it retries in" in stuck[0]["reason"] and "status 75" in stuck[0]["error"]


@pytest.mark.parametrize("width", [1, 7, 500])
def test_any_plan_folds_into_few_boxes_that_need_only_earlier_ones(width):
    steps = [step(f"s{at}", "a", wait_for=[f"s{at - width}"] if at >= width else []) for at in range(1_000)]
    boxes = fold(parse_plan({"steps": steps[::-1]}).root)
    assert 1 < len(boxes) <= MAX_BOXES
    assert sorted(name for box in boxes for name in box.names) == sorted(each["id"] for each in steps)
    assert all(box.needs and max(box.needs) < place for place, box in enumerate(boxes) if place)
