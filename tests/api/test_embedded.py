"""The embedded runtime inside a caller's own event loop."""

import json
import time
from pathlib import Path

import pytest
from waybill.contracts import topology
from waybill.contracts.errors import Conflict
from waybill.files import parse_plan, parse_team
from waybill.ledger.dead_letters import DeadLetter
from waybill.operations import client as client_module
from waybill.operations import table
from waybill.operations.embedded import embedded
from waybill.operations.requests import LetterRequest
from waybill.operations.team_file import TeamFile
from waybill.settings import Settings

from tests.cli.support import project_in, step, team


@pytest.fixture
async def client(tmp_path_factory):
    with project_in(tmp_path_factory) as project:
        team_file = TeamFile(parse_team(team("echo", "large")), project.folder / "waybill.yaml")
        async with embedded(Settings(home=project.home), team_file) as client:
            yield client


async def test_many_plans_in_one_process(client):
    run_ids = [await client.submit(parse_plan({"steps": [step("a", "echo", n)]})) for n in range(20)]
    assert [result.output for result in await client.wait_many(run_ids)] == list(range(20))


async def test_steps_large_outputs_are_fetched_within_a_bound(client, monkeypatch):
    monkeypatch.setattr(client_module, "MAX_FETCHED_STEP_BYTES", 150_000)
    run_id = await client.submit(parse_plan({"steps": [step("a", "large", 50_000), step("b", "large", 50_001)]}))
    result = await client.wait(run_id, steps=True)
    assert (result.output, result.steps["a"].output) == ("é" * 50_001, "é" * 50_000)
    assert result.steps["b"].output is None and result.steps["b"].output_ref["size"] == 100_004


async def test_a_good_request_goes_back_to_its_own_mailbox_only(client):
    request = (Path(__file__).parents[2] / "contracts/examples/step.request.json").read_bytes()
    own, other = topology.mailbox("default", json.loads(request)["recipient"]), topology.mailbox("default", "other")
    good, stray = (DeadLetter(time.time(), address, None, "delivery_limit", None, request) for address in (own, other))
    backend = client.backend
    await backend.desk.commit([good, stray])
    await client.call(table.DEAD_RETRY, LetterRequest(letter_id=good.id))
    with pytest.raises(Conflict, match="for its own agent"):
        await client.call(table.DEAD_RETRY, LetterRequest(letter_id=stray.id))
    assert [await backend.orchestrator.broker.depth(mailbox) for mailbox in (own, other)] == [1, 0]
    assert await backend.ledger.dead_letters.list() == [stray]
