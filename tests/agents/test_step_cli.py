import asyncio
import os

import pytest
from typer.testing import CliRunner
from waybill.agents.base import HandedOff, Succeeded
from waybill.cli.step import app
from waybill.contracts.calls import CallAnswer, TaskResult

from tests.agents.support import GO, Job, output

LOOK_UP = CallAnswer(outcome="look_up", stamp=5)


@pytest.fixture
async def agent(team, tmp_path, monkeypatch):
    """Runs its input as a script, with no virtual environment on PATH, and a TMPDIR too long for a socket."""
    temporary = tmp_path / ("t" * 120)
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setenv("PATH", os.defpath)
    yield await team.shell('eval "$(cat)"')
    assert list(temporary.iterdir()) == []


async def test_an_effect_happens_once(team, agent):
    script = "waybill step effect k --scope project --compensate undo -- sh -c 'echo x >> sent; echo id-1'"
    first = Job(script)
    assert output(await agent.run(first)) == output(await agent.run(Job(script, journal=first.journal))) == "id-1"
    assert (team.folder / "sent").read_text() == "x\n"
    assert (first.calls[1].shared, first.calls[1].compensation.agent) == (True, "undo")


async def test_an_action_that_fails(agent):
    job = Job("waybill step effect a -- no-such-program; waybill step effect b -- sh -c 'exit 75'")
    assert (await agent.run(job)).reason == "transient"
    assert [call.outcome for call in job.calls[1::2]] == ["absent", "unknown"]


async def test_only_a_clear_look_up_counts(agent):
    script = "waybill step effect k --lookup '{}' -- echo acted"
    assert output(await agent.run(Job(script.format("echo found"), answers=[LOOK_UP]))) == "found"
    assert output(await agent.run(Job(script.format("false"), answers=[LOOK_UP, GO]))) == "acted"
    for lookup in ("true", "cat /no/such/file"):
        assert "no clear answer" in (await agent.run(Job(script.format(lookup), answers=[LOOK_UP]))).error


async def test_checkpoints_and_notes(agent):
    job = Job("""
        set -e; echo '{"n": 1}' | waybill step checkpoint --json -; waybill step restore
        waybill step usage --cost-usd 0.5; waybill step progress '-1 left'; waybill step summary done
    """)
    assert await agent.run(job) == Succeeded({"data": '{"n":1}'}, summary="done")
    assert (job.usage[0]["cost_usd"], job.progress.get_nowait()) == (0.5, "-1 left")


async def test_delegating(agent):
    answer = CallAnswer(outcome="recorded", results=[TaskResult(output={"data": "child"})])
    assert output(await agent.run(Job("waybill step delegate b", answers=[answer]))) == "child"
    job = Job("waybill step delegate b hello; waybill step delegate b hello", answers=[answer])
    task = asyncio.create_task(agent.run(job))
    await job.progress.get()
    task.cancel()
    await asyncio.wait([task])
    assert job.calls[0].tasks[0].input == {"data": "hello"} and job.calls[0].key != job.calls[1].key


async def test_a_hand_off_ends_the_script(team, agent):
    assert await agent.run(Job("waybill step handoff b --json 5; touch after")) == HandedOff("b", {"data": 5})
    assert not (team.folder / "after").exists()


def test_outside_a_step():
    result = CliRunner().invoke(app, ["restore"])
    assert result.exit_code == 2 and "only inside a command agent's step" in result.stderr
