"""The top-level contracts/ folder agrees with the code, and is enough for a worker in another language."""

import asyncio
import json
from contextlib import suppress
from urllib.parse import urlsplit

import jsonschema_rs
import pytest
from waybill.broker.rabbitmq import RabbitBroker
from waybill.contracts.topology import HEARTBEATS, mailbox, worker_queue
from waybill.contracts.wire import Opened, unpack

from scripts.generate_contracts import FOLDER, generate, read, write


def load(name):
    return json.loads((FOLDER / name).read_text(encoding="utf-8"))


def schema(name):
    return jsonschema_rs.validator_for(load(f"schemas/{name}.schema.json"))


def kinds():
    return list(load("schemas/envelope.schema.json")["discriminator"]["mapping"])


def test_the_folder_has_not_drifted():
    expected, found = generate(), read(FOLDER)
    drifted = sorted(name for name in expected.keys() | found.keys() if expected.get(name) != found.get(name))
    assert not drifted, "run `make contracts`"


def test_writing_removes_stale_files_and_keeps_the_readme(tmp_path):
    for name in ("README.md", "stale.json"):
        (tmp_path / name).write_text("before")
    write(tmp_path)
    assert read(tmp_path) == generate()
    assert (tmp_path / "README.md").read_text() == "before"


@pytest.mark.parametrize("kind", kinds())
def test_each_kind_has_an_example_that_the_schema_and_the_product_accept(kind):
    example = load(f"examples/{kind}.json")
    schema("envelope").validate(example)
    [opened] = unpack(json.dumps(example).encode())
    assert isinstance(opened, Opened)
    assert opened.envelope.kind == kind


@pytest.mark.parametrize("change", [{"owner_epoch": None}, {"schema_version": "2.0"}, {"kind": "step.verified"}])
def test_the_schema_refuses_what_the_product_refuses(change):
    wrong = load("examples/step.done.json") | change
    assert not schema("envelope").is_valid(wrong)
    assert not isinstance(unpack(json.dumps(wrong).encode())[0], Opened)


def test_each_example_answers_one_from_the_other_side():
    examples = {example["message_id"]: example for example in (load(f"examples/{kind}.json") for kind in kinds())}
    assert len(examples) == len(kinds())
    for example in examples.values():
        if example["kind"] != "step.request":
            cause = examples[example["causation_id"]]
            assert (example["sender"], example["dispatch"]) == (cause["recipient"], cause["dispatch"])


def test_the_heartbeat_example_fits_its_schema():
    assert schema("heartbeat").is_valid(load("examples/heartbeat.json"))


def test_the_plan_and_team_schemas_take_files_as_people_write_them():
    step = {"id": "scan", "agent": "scanner", "timeout": "2m", "accept": [{"schema": {"type": "object"}}]}
    assert schema("plan").is_valid({"steps": [step]})
    assert not schema("plan").is_valid({"steps": [step | {"timeuot": "2m"}]})
    assert schema("team").is_valid({"agents": {"tests": {"command": ["pytest", "-q"]}}})
    assert not schema("team").is_valid({"agents": {"tests": {"command": "pytest -q"}}})


async def test_the_topology_is_what_the_product_makes(rabbitmq, broker_url):
    broker = RabbitBroker(broker_url)
    await broker.declare(mailbox("PROJECT", "AGENT"))
    addresses = (HEARTBEATS, worker_queue("PROJECT", "WORKER"))
    readers = asyncio.gather(*(broker.consume(address, asyncio.Queue().put) for address in addresses))
    try:
        while not all(map(broker.consuming, addresses)):
            await asyncio.wait([readers], timeout=0.01)
        vhost = urlsplit(broker_url).path
        made = {part: rabbitmq.api("GET", f"{part}{vhost}") for part in ("exchanges", "queues", "bindings")}
    finally:
        readers.cancel()
        with suppress(asyncio.CancelledError):
            await readers
        await broker.close()

    [reader] = [queue["name"] for queue in made["queues"] if queue["name"].startswith(HEARTBEATS)]
    made = json.loads(json.dumps(made).replace(reader, f"{HEARTBEATS}.READER"))
    for part, things in made.items():
        described = [{key: thing[key] for key in thing.keys() - {"holds"}} for thing in load("topology.json")[part]]
        ours = [thing for thing in things if thing.get("name", thing.get("source")).startswith("waybill.")]
        found = [{key: thing[key] for key in described[0]} for thing in ours]
        assert len(found) == len(described)
        assert [thing for thing in found if thing not in described] == []
