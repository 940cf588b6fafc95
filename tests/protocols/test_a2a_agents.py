"""`a2a:` agents, against a server made of the SDK's own parts and against Waybill itself."""

import asyncio
import os
import signal
import socket
from contextlib import asynccontextmanager, suppress
from itertools import repeat

import psutil
import pytest
import uvicorn
from a2a import types as a2a
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route
from waybill import Waybill
from waybill.agents import build_agent
from waybill.contracts.errors import Refused
from waybill.contracts.team import AgentSpec
from waybill.files import parse_plan
from waybill.operations import table
from waybill.operations.embedded import embedded
from waybill.operations.local import local
from waybill.operations.requests import AnswerRequest, RunRequest
from waybill.settings import Settings

from tests.cli.support import TOKEN, project_in, step
from tests.protocols.support import status, team_file, until, up
from tests.protocols.test_a2a_serving import PLANS, TEAM


class Outsider(AgentExecutor):
    """It does not recognise a repeated message, so each one that it gets starts a task."""

    def __init__(self):
        self.started, self.cancelled, self.gate = [], [], asyncio.Event()

    async def execute(self, context, queue):
        text, task = context.get_user_input(), TaskUpdater(queue, context.task_id, context.context_id)
        if text == "chat":
            await queue.enqueue_event(
                a2a.Message(message_id="m", role=a2a.Role.ROLE_AGENT, parts=[a2a.Part(text="hi")])
            )
            return
        if not context.current_task:
            self.started.append(text)
            submitted = a2a.TaskStatus(state=a2a.TaskState.TASK_STATE_SUBMITTED)
            await queue.enqueue_event(a2a.Task(id=context.task_id, context_id=context.context_id, status=submitted))
        if text in ("ask", "fail"):
            said = task.new_agent_message([a2a.Part(text="Which city?" if text == "ask" else "no seats")])
            await (task.requires_input if text == "ask" else task.failed)(said)
            return
        await task.start_work(task.new_agent_message([a2a.Part(text="thinking")]))
        if text in ("gate", "never"):
            await (self.gate if text == "gate" else asyncio.Event()).wait()
        await task.add_artifact([a2a.Part(text="did "), a2a.Part(text=text), a2a.Part(raw=b"x", filename="../../f")])
        await task.complete()

    async def cancel(self, context, queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


@asynccontextmanager
async def outsider(binding="JSONRPC"):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        executor = Outsider()
        executor.url = url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        interface = a2a.AgentInterface(url=url, protocol_binding=binding, protocol_version="1.0")
        executor.card = card = a2a.AgentCard(name="outsider", supported_interfaces=[interface])
        handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
        calls = create_jsonrpc_routes(handler, "/") if binding == "JSONRPC" else create_rest_routes(handler)
        endless = Route("/endless/{rest:path}", lambda _: StreamingResponse(repeat(b" " * 2**20)))
        app = Starlette(routes=[endless, *create_agent_card_routes(card), *calls])
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield executor
        finally:
            server.should_exit = True
            await serving


@asynccontextmanager
async def caller(tmp_path_factory, **spec):
    with project_in(tmp_path_factory) as project:
        async with embedded(Settings(home=project.home), team_file(project, {"agents": {"far": spec}})) as client:
            yield client


def is_connected(process, url):
    with suppress(psutil.Error):
        return any(each.raddr and url.endswith(f":{each.raddr.port}") for each in process.net_connections("tcp"))


def start(client, text, **options):
    return client.submit(parse_plan({"steps": [step("a", "far", text, retry_delay=0.01, **options)]}))


async def answer(client, run_id, text):
    await client.call(table.ANSWER, AnswerRequest(run_id=run_id, step_id="a", text=text))
    return await client.wait(run_id)


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
async def test_one_remote_task_for_a_step(tmp_path_factory, binding):
    async with outsider(binding) as far, caller(tmp_path_factory, a2a=far.url) as client:

        async def thinking():
            return (await status(client, run_id)).steps["a"].progress == "thinking"

        assert (await client.wait(await start(client, "chat"))).output == "hi"

        run_id = await start(client, "gate")
        await until(thinking)
        (runner,) = [each for each in psutil.Process().children(recursive=True) if is_connected(each, far.url)]
        os.kill(runner.pid, signal.SIGKILL)
        far.gate.set()
        result = await client.wait(run_id, steps=True)
        assert (result.output, list(result.files), result.steps["a"].attempts) == ("did gate", ["f"], 2)

        run_id = await start(client, "ask")
        assert (await client.wait(run_id)).questions[0].text == "Which city?"
        assert (await answer(client, run_id, "Oslo")).output == "did Oslo"
        assert (far.started, far.cancelled) == (["gate", "ask"], [])

        run_id = await start(client, "fail")
        assert "failed: no seats" in (await client.wait(run_id)).questions[0].text
        await answer(client, run_id, "retry")
        assert far.started.count("fail") == 2

        run_id = await start(client, "never")
        await until(thinking)
        await client.call(table.CANCEL, RunRequest(run_id=run_id))
        await until(lambda: asyncio.sleep(0, len(far.cancelled) == 1))

        far.card.supported_interfaces[0].url = far.url.replace("http:", "https:")
        result = await client.wait(await start(client, "elsewhere", on_failure="abort_plan"))
        assert "which the team file does not name" in result.error and "elsewhere" not in far.started


async def test_a_remote_task_outlives_a_stopped_process_but_not_a_cancellation(tmp_path_factory):
    async def thinking():
        return (await status(client, run_id)).steps["a"].progress == "thinking"

    async with outsider() as far:
        with project_in(tmp_path_factory) as project:
            settings, team = Settings(home=project.home), team_file(project, {"agents": {"far": {"a2a": far.url}}})
            async with embedded(settings, team) as client:
                run_id = await start(client, "never")
                await until(thinking)
            assert not far.cancelled
            async with embedded(settings, team) as client:
                await client.drive(run_id)
                await until(thinking)
                async with local(settings) as other:
                    await other.call(table.CANCEL, RunRequest(run_id=run_id))
        assert (far.started, len(far.cancelled)) == (["never"], 1)


async def test_what_is_too_large_to_send_or_to_take_fails_the_step(tmp_path_factory, tmp_path):
    (large := tmp_path / "large").write_bytes(bytes(2**24 + 1))
    async with outsider() as far:
        team = {"agents": {"far": {"a2a": far.url}, "endless": {"a2a": f"{far.url}/endless"}}}
        steps = [step("send", "far", files=["{{ inputs.large }}"]), step("take", "endless")]
        plan = {"inputs": {"large": {"type": "file"}}, "steps": steps, "on_failure": "continue"}
        async with Waybill(team=team, home=tmp_path / "home") as waybill:
            found = (await waybill.wait(await waybill.submit(plan, {"large": large}), steps=True)).steps
    assert "takes 16777216" in found["send"].error and not far.started
    assert "more than 134217728 bytes" in found["take"].error


async def test_one_waybill_calls_another(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FAR_TOKEN", TOKEN)
    with project_in(tmp_path_factory) as project:
        async with (
            up(project, TEAM, PLANS) as server,
            caller(tmp_path_factory, a2a=f"{server.url}/a2a/ask", token_env="FAR_TOKEN") as client,
        ):
            run_id = await start(client, None)
            await client.wait(run_id)
            assert "refused the message" in (await answer(client, run_id, "XL")).questions[0].text
            assert (await answer(client, run_id, "L")).questions[0].text.startswith("Make it?")
            await answer(client, run_id, "yes")
            assert (await answer(client, run_id, "yes")).output == "L"
            assert len(await server.backend.ledger.history.runs()) == 1


@pytest.mark.parametrize(("variable", "cause"), [("NO_SUCH_TOKEN", "is not set"), ("WAYBILL_TOKEN", "own login")])
async def test_a_token_that_cannot_be_used_is_named_at_the_start(tmp_path, variable, cause):
    spec = AgentSpec(a2a="https://agent.example", token_env=variable)
    with pytest.raises(Refused, match=cause):
        await build_agent("far", spec, team_folder=tmp_path, home=tmp_path).start()
