"""A session as one of the team, driven by the official client."""

import asyncio
import json
import re
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from waybill.api.mcp import routes
from waybill.api.mcp.member import Member
from waybill.api.mcp.sessions import session_server
from waybill.contracts.limits import MAX_TOOL_RESULT_CHARS
from waybill.files import parse_plan
from waybill.operations import table
from waybill.operations.requests import AnswerRequest, RunRequest
from waybill.operations.workplace import workplace
from waybill.settings import Settings

from tests.cli.support import TOKEN, project_in, step, team
from tests.protocols.support import receipts, status, until, up

TEAM = team("echo", "large", me={"interactive": True, "concurrency": 2})


@pytest.fixture
def project(tmp_path_factory):
    with project_in(tmp_path_factory) as project:
        project.write("waybill.yaml", TEAM)
        yield project


class Session:
    def __init__(self, client):
        self.client = client

    async def __call__(self, tool, *, fails=False, **arguments):
        result = await self.client.call_tool(tool, arguments)
        text = result.content[0].text
        assert result.is_error == fails and len(text) <= MAX_TOOL_RESULT_CHARS, text
        return (
            json.loads(text)
            if text.startswith(("{", "[")) and text.endswith(("}", "]")) and "offset=" not in text
            else text
        )

    async def tools(self):
        return {tool.name for tool in (await self.client.list_tools()).tools}

    async def submit(self, *steps):
        return (await self("submit_plan", plan={"steps": steps}))["run_id"]

    async def accept(self, step=None):
        return await self("accept_work", step=step, wait_seconds=40)

    async def result(self, run_id):
        return await self("get_run", run_id=run_id, wait_seconds=40)


@asynccontextmanager
async def in_process(project, **options):
    async with workplace(Settings(home=project.home), project.folder / "waybill.yaml") as place:
        member = Member(place, "me")
        try:
            async with Client(session_server(place, member, **{"answers": False} | options)) as client:
                yield Session(client)
        finally:
            await member.close()


@asynccontextmanager
async def over_http(url, token=TOKEN, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), **options) as client,
    ):
        yield Session(client)


@asynccontextmanager
async def over_stdio(project, **variables):
    program = StdioServerParameters(
        command="waybill", args=["mcp", "--folder", str(project.folder)], env=project.environment(**variables)
    )
    async with Client(program) as client:
        yield Session(client)


async def test_with_no_server_a_session_works_asks_delegates_and_hands_off(project):
    async with in_process(project, answers=True) as me:
        assert await me("accept_work") == "No step is waiting for you."
        checked = {"accept": [{"expect": "{{ output == 'good' }}"}], "max_rounds": 2, "title": "Write it"}
        run_id = await me.submit(step("a", "me", "write", **checked), step("b", "echo", "{{ steps.a.output }}"))
        work = await me.accept()
        assert (work["input"], work["title"]) == ("write", "Write it")
        assert (await me("list_work"))["you_hold"] == [work["work"]]
        await me("report_progress", work=work["work"], text="drafting", tokens=7)

        assert "has ended" in await me("ask_person", work=work["work"], question="Tone?", choices=["dry", "warm"])
        assert "waits for an answer" in await me("finish_work", work=work["work"], output="early", fails=True)
        (question,) = (await me.result(run_id))["waits_for_a_person"]
        await me("answer_question", run_id=run_id, step_id="a", answer="dry", subject=question["subject"])
        work = await me.accept(f"{run_id}/a")
        assert work["earlier_answers"] == [{"agent": "user", "asked": "Tone?", "result": "dry"}]

        tasks = [{"agent": "ecko", "input": 1}]
        assert "did you mean 'echo'" in await me("delegate", work=work["work"], tasks=tasks, fails=True)
        await me("delegate", work=work["work"], tasks=[{"agent": "echo", "input": [1]}, {"agent": "large", "input": 1}])
        work = await me.accept()
        assert [each["result"] for each in work["earlier_answers"]] == ["dry", [1], "é"]

        await me("finish_work", work=work["work"], output="bad")
        work = await me.accept()
        assert (work["sent_back"]["round"], work["sent_back"]["previous"]) == (2, "bad")
        (project.folder / work["output_files_go_in"] / "notes.txt").write_text("notes")
        assert await me("finish_work", work=work["work"], output="good") == "Recorded. The step is VERIFIED."
        result = await me.result(run_id)
        assert (result["output"], result["usage"]["tokens"], result["steps"]["a"]["files"]) == (
            "good",
            7,
            ["notes.txt"],
        )
        assert any(
            it["kind"] == "accepted" and it["actor"].startswith("me@") for it in await me("get_receipts", run_id=run_id)
        )

        run_id = await me.submit(step("a", "me", "mine"))
        await me("hand_off", work=(await me.accept())["work"], agent="echo", input="yours")
        assert (await me.result(run_id))["output"] == "yours"

        run_id = await me.submit(
            step("a", "large", 50_000), step("b", "me", "{{ steps.a.output }}", on_failure="abort_plan")
        )
        first = await me.accept()
        name = json.loads(first[: first.index(",")] + "}")["work"]
        assert "call get_work with offset=" in first and (await me("get_work", work=name, offset=45_000)).endswith(
            'é"}'
        )
        assert "call get_output with offset=" in await me("get_output", run_id=run_id, step_id="a")
        await me("fail_work", work=name, error="too long")
        assert (await me.result(run_id))["error"] == "step b failed: too long"


async def test_beside_up_sessions_choose_lose_and_hand_back_work(project):
    async with up(project, TEAM) as server:
        server.serve_schedules()
        plan = parse_plan({"steps": [step(name, "me", name, wait_for=[], max_attempts=1) for name in "abc"]})
        run_id = await server.submit(plan)
        async with in_process(project) as me:
            assert "answer_question" not in await me.tools()
            assert [each["status"] for each in (await me("list_work"))["steps"]] == ["ready"] * 3
            c, other = await me.accept(f"{run_id}/c"), await me.accept()
            assert c["input"] == "c" and "`concurrency`" in await me("accept_work", fails=True)
            await me("release_work", work=other["work"])
            own = await me.submit(step("a", "echo", "left to up"))
            assert (await me.result(own))["output"] == "left to up"
            assert (await server.backend.ledger.history.run(own)).driver == server.backend.orchestrator.driver

        async with in_process(project) as me:  # the first has gone, and its step costs no attempt
            await until(lambda: is_offered(server, run_id, "c"))
            again = await me.accept(f"{run_id}/c")
            assert "went away" in await me("finish_work", work=c["work"], output="stale", fails=True)
            await server.call(table.CANCEL, RunRequest(run_id=run_id))
            refusal = await me("finish_work", work=again["work"], output="late", fails=True)
            assert "revoked, because the step was cancelled" in refusal and "CANCELLED" in refusal
            assert "is not the `work`" in await me("report_progress", work="c", text="x", fails=True)
            assert not any(each.kind == "done" for each in await receipts(server, run_id))

            await me.submit(step("a", "me", timeout="300ms", max_attempts=1))
            said = (await me.client.call_tool("accept_work", {"wait_seconds": 40})).content[0].text
            slow = re.search(r"[\w-]+/a#\d+", said)[0]  # on a busy machine, that is already a refusal
            await until(lambda: holds_nothing(me))
            assert "timed out" in await me("report_progress", work=slow, text="x", fails=True)


async def is_offered(server, run_id, step_id):
    return (await status(server, run_id)).steps[step_id].state == "REQUESTED"


async def holds_nothing(session):
    return not (await session("list_work"))["you_hold"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_over_http_a_token_is_the_session(project, mode):
    async with up(project, TEAM) as server:

        async def token(name, *roles):
            return (await server.call(table.TOKEN_CREATE, table.TOKEN_CREATE.input(name=name, roles=roles))).token

        url, own, reader = f"{server.url}/mcp", await token("me", "submit"), await token("reader", "read")
        async with over_http(f"{url}?agent=me&answers=true", own, mode=mode) as me:
            run_id = await me.submit(step("a", "me", "by HTTP"), step("ok", "user"))
            work = await me.accept()
            async with over_http(f"{url}?agent=me") as admin:
                assert "answer_question" not in await admin.tools()
                assert "not this session's" in await admin("finish_work", work=work["work"], output="x", fails=True)
            await me("finish_work", work=work["work"], output="done")
            (question,) = (await me.result(run_id))["waits_for_a_person"]
            approval = {"run_id": run_id, "step_id": "ok", "answer": "approve", "subject": question["subject"]}
            assert "needs the role 'approve'" in await me("answer_question", **approval, fails=True)
            await server.call(table.ANSWER, AnswerRequest(run_id=run_id, step_id="ok", text="approve"))
            assert (await me.result(run_id))["state"] == "COMPLETED"
            assert (await receipts(server, run_id))[0].actor == "token:me"

        async with over_http(url, reader, mode=mode) as looker:
            assert "accept_work" not in await looker.tools()
            assert "needs the role 'submit'" in await looker("cancel_run", run_id=run_id, fails=True)
        async with httpx2.AsyncClient(trust_env=False) as http:
            for bearer, code in (("wrong", 401), (reader, 403), (await token("another", "submit"), 403)):
                response = await http.post(f"{url}?agent=me", json={}, headers={"Authorization": f"Bearer {bearer}"})
                assert response.status_code == code


async def test_over_http_a_silent_session_loses_its_step(project, monkeypatch):
    monkeypatch.setattr(routes, "SESSION_IDLE_SECONDS", 0.5)
    async with up(project, TEAM) as server, over_http(f"{server.url}/mcp?agent=me") as me:
        run_id = await me.submit(step("a", "me"))
        await me.accept()
        await until(lambda: is_offered(server, run_id, "a"))


async def test_on_stdio_it_takes_a_step_from_waybill_run(project):
    run = project.start("run", project.plan(step("a", "me", "by stdio")))
    async with over_stdio(project) as me:
        work = await me.accept()
        await me("finish_work", work=work["work"], output=work["input"].upper())
    assert (await asyncio.to_thread(run.ends)).out == "BY STDIO\n"
    assert not list((project.home / "sessions").iterdir())


async def test_on_a_fleet_it_is_a_worker(project, database_url, broker_url, redis_url):
    for_workers = {"WAYBILL_BROKER_URL": broker_url, "WAYBILL_REDIS_URL": redis_url}
    project.serve("orchestrator", WAYBILL_DATABASE_URL=database_url, **for_workers)
    async with over_stdio(project, **for_workers) as me:
        run_id = await me.submit(*(step(name, "me", name, wait_for=[]) for name in "ab"))
        assert "is interactive" in (await me("get_run", run_id=run_id))["warnings"][0]
        for name in "ba":
            work = await me.accept(f"{run_id}/{name}")
            await me("finish_work", work=work["work"], output=work["input"] * 2)
        assert (await me.result(run_id))["output"] == "bb"


async def test_in_a_repository_it_holds_scopes_and_keeps_its_edits(project):
    def git(*arguments):
        command = ["git", "-c", "user.name=u", "-c", "user.email=u@example.com", *arguments]
        return subprocess.check_output(command, cwd=app, env=project.environment(), text=True)

    (app := project.folder / "app").mkdir()
    git("init", "-q")
    git("commit", "-qm", "first", "--allow-empty")
    editor = {"capabilities": ["edit"]}
    agents = {"me": {"interactive": True, **editor}, "helper": {"command": ["tee", "b.txt"], **editor}}
    agents["tests"] = {"command": ["cat", "a.txt", "b.txt"]}
    project.write("waybill.yaml", {"agents": agents, "repos": {"app": {"url": "app"}}, "policy": {"approve": []}})
    scopes = {"repo": "app", "writes": ["*.txt"], "title": "Add two files"}

    async with in_process(project) as me:
        work = await me("hold_scopes", **scopes, checked_by=["tests"], wait_seconds=40)
        run_id = work["work"].partition("/")[0]
        Path(work["worktree"], "a.txt").write_text("mine")
        assert "Nothing is held" in await me("hold_scopes", **scopes, wait_seconds=0, fails=True)
        await me("delegate", work=work["work"], tasks=[{"agent": "helper", "input": "theirs"}])
        work = await me.accept(run_id)
        assert [Path(work["worktree"], f"{name}.txt").read_text() for name in "ab"] == ["mine", "theirs"]
        Path(work["worktree"], "stray.py").write_text("outside its scopes")
        await me("finish_work", work=work["work"], output="first try")
        work = await me.accept(run_id)
        assert "stray.py" in json.dumps(work["sent_back"])
        Path(work["worktree"], "stray.py").unlink()
        await me("finish_work", work=work["work"], output="done")
        assert (await me.result(run_id))["state"] == "COMPLETED"
        assert [git("show", f"waybill/{run_id}:{name}.txt") for name in "ab"] == ["mine", "theirs"]

        released = await me("hold_scopes", **scopes, wait_seconds=40)
        assert "BLOCKED" in await me("release_work", work=released["work"])
        await me.submit(step("a", "me", repo="app", writes=["c.txt"]))
        Path((await me.accept())["worktree"], "c.txt").write_text("unfinished")
    async with in_process(project) as me:
        assert Path((await me.accept())["worktree"], "c.txt").read_text() == "unfinished"
