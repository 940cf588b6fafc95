"""Plans as A2A agents, driven by the official client."""

from contextlib import asynccontextmanager
from uuid import uuid4

import httpx
import pytest
from a2a import types as a2a
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.utils import errors
from waybill.agents.a2a.parts import part_of, text_of, values_of
from waybill.files import parse_plan

from tests.cli.support import TOKEN, step, team
from tests.protocols.support import receipts, up

S = a2a.TaskState
TEAM = team("echo", "gate", "fail", "files")
PLANS = {
    "echo": {"inputs": {"value": {"type": "json"}}, "steps": [step("a", "echo", "{{ inputs.value }}")]},
    "gate": {"inputs": {"name": {}}, "steps": [step("a", "gate", "{{ inputs.name }}")]},
    "fail": {"on_failure": "abort_plan", "steps": [step("a", "fail", "it broke")]},
    "copy": {
        "inputs": {"document": {"type": "file"}, "copies": {"type": "number"}, "note": {}},
        "steps": [step("a", "files", "{{ inputs.copies }}", files={"given": "{{ inputs.document }}"})],
    },
    "ask": {
        "steps": [
            step("size", "user", "Which size?", form={"size": {"choices": ["S", "L"]}}),
            step("first", "user", "Make it?"),
            step("second", "user", "Ship it?"),
            step("a", "echo", "{{ steps.size.output.size }}"),
        ]
    },
}


@asynccontextmanager
async def agent(server, name, version="1.0", **config):
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False, timeout=60) as http:
        card = await A2ACardResolver(http, f"{server.url}/a2a/{name}").get_agent_card()
        del card.supported_interfaces[version == "1.0"]
        yield ClientFactory(ClientConfig(httpx_client=http, **{"streaming": False} | config)).create(card)


def message(*values, **fields):
    parts = [each if isinstance(each, a2a.Part) else part_of(each) for each in values]
    fields = {"message_id": str(uuid4()), "role": a2a.Role.ROLE_USER, "parts": parts} | fields
    return a2a.SendMessageRequest(message=a2a.Message(**fields))


async def send(client, request):
    (reply,) = [reply async for reply in client.send_message(request)]
    return reply.task


def output(task):
    assert task.status.state == S.TASK_STATE_COMPLETED
    return values_of(task.artifacts[0].parts)[0]


@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_send_stream_get_cancel_and_answer(project, version):
    async with up(project, TEAM, PLANS) as server:
        async with agent(server, "echo", version) as echo:
            for value in ("é\n", {"list": [1, 2.5, None]}, [3]):
                assert output(await send(echo, message(value))) == value
            task = await send(echo, request := message("once", context_id="talk-1"))
            assert task.context_id == "talk-1" and (await send(echo, request)).id == task.id
            assert len(await server.backend.ledger.history.runs()) == 4
            assert (await receipts(server, task.id))[0].actor == "token:operator"
            assert await echo.get_task(a2a.GetTaskRequest(id=task.id)) == task
            with pytest.raises(errors.TaskNotCancelableError):
                await echo.cancel_task(a2a.CancelTaskRequest(id=task.id))
            with pytest.raises(errors.UnsupportedOperationError):
                await send(echo, message("more", task_id=task.id))

        async with agent(server, "gate", version, streaming=True) as gate:
            events = []
            async for event in gate.send_message(message("g")):
                events.append(event)
                if "a: WORKING" in text_of(event.status_update.status.message.parts):
                    project.open_gate("g")
            assert events[0].HasField("task") and text_of(events[-2].artifact_update.artifact.parts) == "g"
            assert events[-1].status_update.status.state == S.TASK_STATE_COMPLETED
            with pytest.raises(errors.TaskNotFoundError):  # it is another agent's
                await gate.get_task(a2a.GetTaskRequest(id=task.id))

        async with agent(server, "gate", version, polling=True) as gate:
            task = await send(gate, message("shut"))
            assert task.status.state == S.TASK_STATE_WORKING
            assert (await gate.cancel_task(a2a.CancelTaskRequest(id=task.id))).status.state == S.TASK_STATE_CANCELED

        async with agent(server, "fail", version) as fail:
            ended = (await send(fail, message("go"))).status
            assert ended.state == S.TASK_STATE_FAILED and "it broke" in text_of(ended.message.parts)

        async with agent(server, "ask", version) as ask:
            task = await send(ask, message("go"))
            assert task.status.state == S.TASK_STATE_INPUT_REQUIRED
            assert text_of(task.status.message.parts) == "Which size?\n\nAnswer with: S or L."
            with pytest.raises(errors.InvalidParamsError, match="size"):
                await send(ask, message("XL", task_id=task.id))
            await send(ask, message({"size": "L"}, task_id=task.id))
            approval = message("approve", task_id=task.id)
            for _ in range(2):  # the repeat does not approve the next question
                assert text_of((await send(ask, approval)).status.message.parts).startswith("Ship it?")
            last = message("approve", task_id=task.id)
            assert [output(await send(ask, last)) for _ in range(2)] == ["L", "L"]
            denied = await send(ask, message("go"))
            await send(ask, message("S", task_id=denied.id))
            assert (await send(ask, message("deny", task_id=denied.id))).status.state == S.TASK_STATE_FAILED
            assert not (await server.backend.ledger.audit.compare(denied.id))[1]


async def test_files_large_numbers_and_bad_messages(project):
    async with up(project, TEAM, PLANS) as server, agent(server, "copy") as copy, agent(server, "echo") as echo:
        document = a2a.Part(raw=b"\0\xff", filename="../a.bin")
        task = await send(copy, message({"copies": 2, "note": ""}, document))
        assert repr(output(task)) == "2"
        assert {each.name: each.parts[0].raw for each in task.artifacts}["deep/copy.bin"] == b"\0\xff"
        assert output(await send(echo, message([2**60 + 1, "é" * 40_000]))) == [2**60 + 1, "é" * 40_000]
        for request, cause in [
            (message("text", document), "several inputs"),
            (message({"copies": "two", "note": ""}, document), "copies"),
            (message({"copies": 1, "note": ""}, document, context_id="a/b"), "contextId"),
            (message({"copies": 1, "note": ""}, a2a.Part(raw=bytes(2**24 + 1))), "the limit is 16777216"),
            (message(a2a.Part(url=server.url)), "no address is fetched"),
        ]:
            with pytest.raises(errors.A2AError, match=cause):
                await send(copy, request)
        other = await server.submit(parse_plan(PLANS["fail"]))
        with pytest.raises(errors.TaskNotFoundError):
            await echo.cancel_task(a2a.CancelTaskRequest(id=other))
        async with httpx.AsyncClient(base_url=server.url, trust_env=False) as http:
            assert (await http.get("/a2a/echo/.well-known/agent-card.json")).status_code == 401
            assert (await http.post("/a2a/echo", json={})).status_code == 401


async def test_a_restart_loses_no_task(project):
    request = message("g")
    async with up(project, TEAM, PLANS) as server, agent(server, "gate", polling=True) as gate:
        task = await send(gate, request)
    changed = {"gate": PLANS["gate"] | {"goal": "A newer plan"}}
    async with up(project, TEAM, changed) as server, agent(server, "gate", streaming=True) as gate:
        async for event in gate.subscribe(a2a.SubscribeToTaskRequest(id=task.id)):  # noqa: B007
            project.open_gate("g")
        assert event.status_update.status.state == S.TASK_STATE_COMPLETED
        assert (await send(gate, request)).id == task.id
        assert len(await server.backend.ledger.history.runs()) == 1
