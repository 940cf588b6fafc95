"""Whatever user code does costs only its own step, and leaves no process behind."""

import asyncio
import os
import signal
import sys

import psutil
import pytest
from waybill.agents import pool, server_handle
from waybill.contracts.errors import Refused

from tests.agents.support import Job, alive, output, output_of, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt daemons")

TOOLS = """
    import re
    def daemon():
        script = "sleep 600 >/dev/null 2>&1 & echo $!"
        return int(subprocess.run(["sh", "-c", script], start_new_session=True, stdout=subprocess.PIPE).stdout)
    def hold_the_gil():
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        re.match("(a+)+$", "a" * 99 + "b")
    def wait_for(name):
        while not os.path.exists(name): time.sleep(0.01)
    def work(input, ctx):
        ctx.progress(f"{os.getpid()} {daemon()}")
        exec(input)
    def evaluate(input): return eval(input)
"""


async def begin(agent, code):
    """A running attempt, and the pids of its runner and its daemon."""
    job = Job(code)
    task = asyncio.create_task(agent.run(job))
    return task, [int(pid) for pid in (await job.progress.get()).split()]


def evaluate(agent, code):
    return output_of(agent, code, function="tools:evaluate")


@pytest.mark.parametrize("code", ["hold_the_gil()", "os.kill(os.getpid(), signal.SIGSTOP)"])
async def test_a_cancel_returns_when_the_attempts_processes_are_dead_and_spares_others(team, code):
    agent = await team.python(TOOLS)
    neighbour, spared = await begin(agent, "wait_for('go')")
    task, pids = await begin(agent, code)
    while not task.done():
        task.cancel()
        await asyncio.sleep(0)
    assert task.cancelled()
    assert not any(map(alive, pids)) and all(map(alive, spared))
    (team.folder / "go").touch()
    assert output(await neighbour) is None


@pytest.mark.parametrize("code", ["pass", "1 / 0", "os._exit(1)", "os.fork() and os._exit(1); time.sleep(600)"])
async def test_a_daemon_ends_with_its_attempt(team, code):
    task, pids = await begin(await team.python(TOOLS), code)
    await task
    assert not any(map(alive, pids))


async def test_a_runner_that_is_left_unclean_is_not_reused(team):
    agent = await team.python(TOOLS)
    for code in ("threading.Thread(target=time.sleep, args=[600]).start()", "sys.stdout.close()"):
        assert not alive(await evaluate(agent, f"{code} or os.getpid()"))


async def test_only_the_parent_of_a_fork_reports(team):
    agent = await team.python("def work(input): return os.wait()[1] if os.fork() else 'child'")
    assert [await output_of(agent), await output_of(agent)] == [0, 0]


async def test_tasks_left_by_an_async_function_are_cancelled_and_its_runner_is_kept(team):
    agent = await team.python("""
        tasks = []
        async def work(input, ctx):
            await ctx.checkpoint(1)
            tasks.append(asyncio.create_task(asyncio.sleep(600)))
            return [task.cancelled() for task in tasks]
    """)
    assert [await output_of(agent), await output_of(agent)] == [[False], [True, False]]


async def test_killing_the_fork_server_costs_no_other_step(team):
    agent = await team.python(TOOLS)
    neighbour, spared = await begin(agent, "wait_for('go'); os._exit(9)")
    task, pids = await begin(agent, "os.kill(os.getppid(), signal.SIGKILL)")
    await task
    assert not any(map(alive, pids)) and all(map(alive, spared))
    assert await evaluate(agent, "1") == 1
    (team.folder / "go").touch()
    assert "status 9" in (await neighbour).error
    assert not any(map(alive, spared))


async def test_a_stopped_fork_server_is_replaced(team):
    agent = await team.python(TOOLS)
    outcome = await agent.run(Job("os.kill(os.getppid(), signal.SIGSTOP); os._exit(9)"))
    assert "status 9" in outcome.error
    assert await evaluate(agent, "1") == 1


async def test_a_killed_keeper_ends_its_attempts_and_is_replaced(team):
    agent = await team.python(TOOLS)
    task, pids = await begin(agent, "time.sleep(600)")
    psutil.Process(pids[0]).parent().parent().kill()
    assert (await task).reason == "crashed"
    await until(lambda: not any(map(alive, pids)))
    assert await evaluate(agent, "1") == 1


async def test_a_daemon_started_by_the_import_lasts_as_long_as_the_agent(team):
    agent = await team.python(TOOLS + "    helper = daemon()")
    helper = await evaluate(agent, "helper")
    await agent.run(Job("os._exit(1)"))
    assert alive(helper)
    await agent.close()
    assert not alive(helper)


async def test_an_import_that_hangs_is_refused(team, monkeypatch):
    monkeypatch.setattr(server_handle, "IMPORT_TIMEOUT_SECONDS", 0.5)
    before = set(psutil.Process().children(recursive=True))
    with pytest.raises(Refused, match=r"took more than 0\.5 s"):
        await team.python(TOOLS + "    hold_the_gil()")
    assert set(psutil.Process().children(recursive=True)) <= before


async def test_an_import_that_fails_later_fails_the_step_and_is_tried_again(team):
    team.write("def work(input): return 1\nopen('needed')")
    agent = team.build(python="tools:work")
    outcome = await agent.run(Job())
    assert outcome.reason == "error" and "FileNotFoundError" in outcome.error
    (team.folder / "needed").touch()
    assert await output_of(agent) == 1


async def test_idle_runners_are_retired(team, monkeypatch):
    monkeypatch.setattr(pool, "RUNNER_IDLE_SECONDS", 0.05)
    agent = await team.python(TOOLS)
    pid = await evaluate(agent, "os.getpid()")
    await until(lambda: not alive(pid))
    assert await evaluate(agent, "1") == 1


async def test_closing_ends_attempts_that_run_or_wait(team):
    agent = await team.python(TOOLS)
    running, pids = await begin(agent, "time.sleep(600)")
    waiting = asyncio.create_task(agent.run(Job("time.sleep(600)")))
    await agent.close()
    assert not any(map(alive, pids))
    assert [(await running).reason, (await waiting).reason] == ["crashed", "transient"]


WORKER = """
import asyncio, pathlib, signal, sys, uvloop
from tests.agents.support import Job
from waybill.agents import build_agent
from waybill.contracts.team import AgentSpec

async def main(folder, home):
    signal.signal(signal.SIGINT, lambda *_: (folder / "interrupted").touch())
    # No `touch`: it could still be there when the family is counted, and then end by itself.
    script = "setsid sleep 600 & (: > command; exec sleep 600); true"
    specs = [{"python": "tools:work"}, {"python": "stuck:work"}, {"command": ["sh", "-c", script]}]
    agents = [build_agent("a", AgentSpec(**spec), team_folder=folder, home=home) for spec in specs]
    await asyncio.gather(*(agent.run(Job("ctx.folder; open('python', 'w'); hold_the_gil()")) for agent in agents))

uvloop.run(main(*map(pathlib.Path, sys.argv[1:])))
"""


async def test_ctrl_c_reaches_only_the_worker_and_everything_dies_when_it_is_killed(team, pytestconfig):
    team.write(TOOLS)
    team.write(TOOLS + "    daemon(); open('import', 'w'); hold_the_gil()", name="stuck.py")
    worker = await asyncio.create_subprocess_exec(
        sys.executable, "-c", WORKER, team.folder, team.home, cwd=pytestconfig.rootpath, start_new_session=True
    )
    try:
        await until(lambda: all((team.folder / name).exists() for name in ("python", "import", "command")))
        family = psutil.Process(worker.pid).children(recursive=True)
        assert len(family) >= 12 and len(team.step_folders()) == 2
        assert worker.pid not in {os.getsid(process.pid) for process in family}
        os.killpg(worker.pid, signal.SIGINT)
        await until((team.folder / "interrupted").exists)
        assert all(alive(process.pid) for process in family)
    finally:
        worker.kill()
        await worker.wait()
    await until(lambda: not any(alive(process.pid) for process in family))
    assert team.step_folders() == []
