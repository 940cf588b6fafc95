import asyncio
import os

import pytest
from waybill.agents.base import Succeeded, Unsuccessful
from waybill.contracts.errors import Refused
from waybill.contracts.limits import MAX_ERROR_CHARS

from tests.agents.support import Job, output_of


async def test_the_ways_to_write_a_function(team):
    agent = await team.python("""
        from typing import TYPE_CHECKING
        import functools
        if TYPE_CHECKING:
            from waybill import Context
        def work(input): return input + 1
        def with_ctx(input, c: "Context"): return [c.run_id, c.step_id, c.attempt, c.epoch]
        def own_default(input, limit=10): return limit
        def by_name(input, *, ctx): return type(ctx).__name__
        async def later(input, ctx=None): return type(ctx).__name__
        @functools.wraps(later)
        def wrapped(*arguments, **named): return later(*arguments, **named)
        class Tool:
            async def __call__(self, input: int, ctx): return [input, type(ctx).__name__]
        tool = Tool()
    """)
    assert await agent.run(Job(1)) == Succeeded({"data": 2})
    expected = {
        "with_ctx": ["r1", "s1", 2, 7],
        "own_default": 10,
        "by_name": "Context",
        "later": "AsyncContext",
        "wrapped": "AsyncContext",
        "tool": [3, "AsyncContext"],
    }
    assert {name: await output_of(agent, "3", function=f"tools:{name}") for name in expected} == expected


async def test_annotated_types_are_validated(team):
    agent = await team.python("""
        import datetime, pydantic
        class Order(pydantic.BaseModel, strict=True):
            day: datetime.date
            count: int
        def work(input: "Order") -> Order:
            return input if input.count else {"day": input.day}
    """)
    order = {"day": "2024-02-29", "count": 1}
    assert await output_of(agent, order) == order
    bad_input = await agent.run(Job({**order, "count": "many"}))
    assert bad_input == Unsuccessful(
        "error", "the input does not fit tools:work: count: Input should be a valid integer (got 'many')"
    )
    assert "the output does not fit tools:work: count" in (await agent.run(Job({**order, "count": 0}))).error


FAILURES = {
    "raise waybill.Transient('later')": ("transient", "Transient: later"),
    "raise waybill.NoEffect('later')": ("transient", "NoEffect: later"),
    "raise ExceptionGroup('all', [waybill.Transient()])": ("transient", "ExceptionGroup"),
    "raise ExceptionGroup('some', [waybill.Transient(), KeyError()])": ("error", "KeyError"),
    "sys.exit(0)": ("error", "SystemExit: 0"),
    "raise KeyboardInterrupt": ("error", "KeyboardInterrupt"),
    "raise asyncio.CancelledError": ("error", "CancelledError"),
    "raise ConnectionResetError('peer')": ("error", "ConnectionResetError: peer"),
    "os._exit(0)": ("error", "exited with status 0"),
    "os.kill(os.getpid(), signal.SIGKILL)": ("crashed", "SIGKILL"),
    "os.killpg(0, signal.SIGTERM)": ("crashed", "SIGTERM"),
    "raise ValueError('\\ud800' * 9000)": ("error", "ValueError: \ufffd"),
    "raise type('Odd', (Exception,), {'__str__': lambda self: 1 / 0})()": ("error", "Odd"),
    "exec(input)": ("error", "RecursionError"),
    "input = __builtins__['input']()": ("error", "EOFError"),
    "os.closerange(3, 256)": ("error", "exited with status"),
}


@pytest.mark.parametrize("kind", ["def", "async def"])
async def test_a_failure_costs_only_its_own_step(team, kind):
    agent = await team.python(f"{kind} work(input): exec(input); return 'fine'  # asyncio")
    for code, (reason, words) in FAILURES.items():
        outcome = await agent.run(Job(code))
        assert (outcome.reason, words in outcome.error) == (reason, True), (code, outcome)
        assert len(outcome.error.encode().decode()) <= MAX_ERROR_CHARS
        assert await output_of(agent, "pass") == "fine"


async def test_an_error_starts_with_its_message_and_shows_only_the_users_frames(team):
    agent = await team.python("""
        def inner(): return {}["name"]
        async def work(input, ctx): await ctx.once("k", inner)
    """)
    error = (await agent.run(Job())).error
    assert error.startswith("KeyError: 'name'\n")
    assert [line.split()[-1] for line in error.splitlines() if "File " in line] == ["work", "inner"]


async def test_an_output_that_is_not_json_is_an_error(team):
    agent = await team.python("def work(input): return eval(input)")
    for code in ("object()", "float('nan')"):
        outcome = await agent.run(Job(code))
        assert outcome.reason == "error" and outcome.error.startswith("the value cannot be stored as JSON")
    assert await output_of(agent, "'a\\0\\n\\ud800\\u2028é'") == "a\0\n\ufffd\u2028é"


@pytest.mark.parametrize(
    ("source", "target", "words"),
    [
        ("def work(input): ...", "tool:work", "no module 'tool' .* did you mean 'tools'"),
        ("def work(input): ...", "tools:wrok", "has no 'wrok'; did you mean 'work'"),
        ("import not_installed", "tools:work", "No module named 'not_installed'"),
        ("def work(:", "tools:work", "tools:work: SyntaxError"),
        ("sys.exit(3)", "tools:work", "SystemExit: 3"),
        ("os._exit(3)", "tools:work", "exited with status 3"),
        ("work = 5", "tools:work", "not a function"),
        ("def work(a, b, c): ...", "tools:work", r"takes \(a, b, c\); an agent takes"),
        ("def work(input: 'Missing'): ...", "tools:work", "input type .* 'Missing' is not defined"),
    ],
)
async def test_a_function_that_cannot_be_loaded_is_refused(team, source, target, words):
    team.write(source)
    with pytest.raises(Refused, match=words):
        await team.start(python=target)


async def test_files_in_the_team_folder_shadow_nothing_of_waybills(team):
    for name in ("json", "asyncio", "hashlib", "pydantic", "select", "waybill"):
        (team.folder / f"{name}.py").write_text("raise SystemExit('shadowed')")
    (team.folder / "pytest.py").write_text("WHOSE = 'the team'")
    team.write(
        """
        import pytest
        def undo(input): return "undone"
        async def work(input: int, ctx):
            await ctx.effect("k", lambda: "x" * 70_000, compensate=undo)
            return pytest.WHOSE
        """,
        name="email.py",
    )
    agent = await team.start(python="email:work")
    job = Job(1)
    assert await agent.run(job) == Succeeded({"data": "the team"})
    assert await output_of(agent, function=job.calls[0].compensation.function) == "undone"


async def test_prints_go_to_stderr_once(team, capfd):
    agent = await team.python("""
        print("loading", end="")
        def work(input): print("working \\ud800", end=""); os.system("echo child")
    """)
    await agent.run(Job())
    out, err = capfd.readouterr()
    assert out == ""
    assert [err.count(word) for word in ("loading", "working", "child")] == [1, 1, 1]


async def test_each_attempt_starts_in_the_team_folder(team):
    agent = await team.python("def work(input): here = os.getcwd(); os.chdir('/'); return here")
    assert [await output_of(agent), await output_of(agent)] == [str(team.folder)] * 2


@pytest.mark.parametrize("kind", ["python", "command"])
async def test_the_environment_is_an_allow_list(team, monkeypatch, kind):
    for name in ("WAYBILL_BROKER_URL", "CLOUD_SECRET", "NPM_TOKEN", "VIRTUAL_ENV", "LC_TIME"):
        monkeypatch.setenv(name, "C")
    if kind == "python":
        names = await output_of(await team.python("def work(input): return list(os.environ)", env=["NPM_TOKEN"]))
    else:
        lines = await output_of(await team.start(command=["env"], env=["NPM_TOKEN"]))
        names = [line.partition("=")[0] for line in lines.splitlines()]
    assert {"PATH", "LC_TIME", "NPM_TOKEN"} <= set(names)
    assert not {"WAYBILL_BROKER_URL", "CLOUD_SECRET"} & set(names)
    assert ("VIRTUAL_ENV" in names) == (kind == "python")


async def test_the_workers_own_login_cannot_be_passed_on(team):
    with pytest.raises(Refused, match="WAYBILL_BROKER_URL"):
        await team.start(command=["env"], env=["WAYBILL_BROKER_URL"])


async def test_the_module_loads_once_and_runners_are_reused(team):
    agent = await team.python("""
        with open("loads", "a") as log: log.write("x")
        def work(input): return [input, os.getpid()]
    """)
    results = await asyncio.gather(*(output_of(agent, number) for number in range(200)))
    assert [number for number, _ in results] == list(range(200))
    assert os.getpid() not in {pid for _, pid in results}
    assert await output_of(agent) == await output_of(agent)
    assert (team.folder / "loads").read_text() == "x"


async def test_a_plain_function_needs_neither_pydantic_nor_asyncio_nor_a_folder(team):
    agent = await team.python("def work(input, ctx): ctx.checkpoint(1); return list(sys.modules)")
    assert not {"pydantic", "asyncio", "psutil"} & set(await output_of(agent))
    assert not team.home.exists()
