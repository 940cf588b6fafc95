"""`prune` frees what nothing names, on both databases."""

import io
import os
import time

import pytest
from waybill.artifacts.base import CHUNK_BYTES
from waybill.files import parse_plan, parse_team
from waybill.ledger import Ledger, leftovers, open_database
from waybill.ledger.grants import GRANTS
from waybill.ledger.leftovers import Leftovers
from waybill.ledger.receipts import RECEIPTS
from waybill.ledger.rows import CALLS, PLANS, RUNS, SCHEDULES
from waybill.operations import table
from waybill.operations.embedded import embedded
from waybill.operations.requests import PruneRequest
from waybill.operations.team_file import TeamFile
from waybill.settings import Settings

from tests.cli.support import project_in, step, team


def age(store, seconds=7200):
    for each in store.listing():
        os.utime(store.root / each.sha256, (time.time() - seconds,) * 2)


async def test_what_is_named_or_in_use_stays_and_the_rest_goes(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(leftovers, "PAGE", 3)
    with project_in(tmp_path_factory) as project:
        team_file = TeamFile(parse_team(team("echo", "large")), project.folder / "waybill.yaml")
        async with embedded(Settings(home=project.home), team_file) as client:
            store = client.backend.artifacts

            async def prune(**request):
                return await client.call(table.PRUNE, PruneRequest(older_than=0.001, **request))

            def stored():
                return {each.sha256 for each in store.listing()}

            await client.wait(await client.submit(parse_plan({"steps": [step("a", "large", 40_000)]})))
            (output,) = stored()
            # A file that only a large input names, across the edge of a chunk.
            file = store.put(io.BytesIO(b'"deep"'))
            inputs = {"list": ["x" * (CHUNK_BYTES - 40), file]}
            last = step("b", "echo", input_from="{{ inputs.list[1] }}")
            del last["input"]
            plan = {"inputs": {"list": {"type": "json"}}, "steps": [step("ok", "user", "go?"), last]}
            waiting = await client.submit(parse_plan(plan), inputs)
            await client.wait(waiting)
            named = stored()
            stray, again = (store.put(io.BytesIO(content))["sha256"] for content in (b"stray", b"again"))
            assert (await prune()).artifacts == 0  # a submit may be about to name them

            age(store)
            store.touch(again)
            freed = await prune()
            assert (freed.artifacts, freed.bytes, freed.plans) == (1, len(b"stray"), 0)
            assert stored() == named | {again} and stray not in named

            freed = await prune(runs=True)
            assert (freed.runs, freed.artifacts, freed.plans) == (1, 1, 1)
            assert stored() == named - {output} | {again}
            await client.call(table.ANSWER, table.ANSWER.input(run_id=waiting, step_id="ok", text="approve"))
            assert (await client.wait(waiting)).output == "deep"


@pytest.fixture(params=["sqlite", "postgres"])
async def ledger(request, tmp_path):
    location = tmp_path / "ledger.db" if request.param == "sqlite" else request.getfixturevalue("database_url")
    database = await open_database(location)
    yield Ledger(database, "p")
    await database.close()


async def test_every_kind_of_record_keeps_what_it_names(ledger, monkeypatch):
    monkeypatch.setattr(leftovers, "PAGE", 1)
    a, b, c, d, e, unnamed, taken_up = (digit * 64 for digit in "abcde01")
    async with ledger.database.writing() as session:
        rows = {
            RECEIPTS: [("r", 1, "", f'"{a}"'), ("r", 2, "", f'"{b}"')],
            SCHEDULES: [("s", "", None, f'"{c}"')],
            CALLS: [("/pruned", "shared:k", "shared:k", 1, f'"{d}"')],
            GRANTS: [("r", e, 1)],
            PLANS: [(unnamed, "{}"), (taken_up, "{}")],
            RUNS: [("new", "2027", None, "", f'"{taken_up}"')],
        }
        await session.write("p", rows)
        await session.write("other", {RECEIPTS: [("r", 1, "", f'"{unnamed}"')]})
    found = Leftovers(ledger.database, "p")
    assert await found.named({a, b, c, d, e, unnamed}) == {a, b, c, d, e}
    assert await found.busy_since() is None
    assert await found.remove_plans({unnamed, taken_up}, "2026") == 1
    assert await found.plans() == {taken_up}


async def test_batch_answers_go_with_the_last_run_that_asked_their_question(ledger):
    jobs, found = ledger.jobs, Leftovers(ledger.database, "p")
    for run, job, question in (("gone", "j1", "q1"), ("gone2", "j2", "q2"), ("kept", "j3", "q2"), ("soon", "j4", "q4")):
        await jobs.note_run(run, job, question)
    async with ledger.database.writing() as session:
        await session.write("p", {RUNS: [("kept", "2027", "2027", "", "{}")]})
    sources = {"q1": "gone", "q2": "gone2", "another revision's": "kept", "q4": "long-gone"}
    await jobs.add_answers([(question, "item", f"{run}/s#1", "{}") for question, run in sources.items()])
    assert await found.remove_answers([]) == 0
    assert await found.remove_answers(["gone", "gone2"]) == 1
    assert [question for question in sources if not await jobs.answers(question, ["item"])] == ["q1"]
