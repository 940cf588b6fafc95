import asyncio
import json
import sys
from unittest.mock import Mock

import psutil
import pytest
from waybill.agents.base import Unsuccessful
from waybill.agents.runner import execution, printed
from waybill.agents.runner.printed import LiveOutput
from waybill.contracts.errors import Refused, StepError
from waybill.contracts.limits import MAX_ERROR_CHARS

from tests.agents.support import Job, alive, output_of, until


async def test_the_input_is_stdin_and_stdout_is_the_output(team):
    agent = await team.start(command=["cat"])
    cases = [("as it is\n\n", "as it is\n"), ({"é": [1]}, '{"é":[1]}'), (None, "null"), ("", ""), ("a\0b", "a\0b")]
    assert [await output_of(agent, given) for given, _ in cases] == [expected for _, expected in cases]


async def test_there_is_no_shell(team):
    assert await output_of(await team.start(command=["echo", "$HOME", "*;"])) == "$HOME *;"


async def test_how_a_command_ends(team):
    agent = await team.start(command=["sh"])
    assert await output_of(agent, r"printf 'a\377'") == "a\ufffd"
    identity = await output_of(agent, "echo $WAYBILL_RUN_ID $WAYBILL_STEP_ID $WAYBILL_ATTEMPT $WAYBILL_EPOCH $PWD")
    assert identity == f"r1 s1 2 7 {team.folder}"
    endings = {
        "echo out; echo why >&2; exit 3": Unsuccessful("error", "sh exited with status 3: why"),
        "echo only stdout; exit 1": Unsuccessful("error", "sh exited with status 1: only stdout"),
        "exit 75": Unsuccessful("transient", "sh exited with status 75"),
        "kill 0": Unsuccessful("crashed", "sh was killed by SIGTERM"),
    }
    assert {script: await agent.run(Job(script)) for script in endings} == endings


async def test_json_output(team):
    agent = await team.start(command=["cat"], output="json")
    assert await output_of(agent, '\ufeff{"a": 1}\r\n') == {"a": 1}
    for text in ("", "NaN", "log\n{}"):
        outcome = await agent.run(Job(text))
        assert outcome.reason == "error" and "the output of cat is not JSON" in outcome.error


async def test_verdicts(team):
    text, as_json = [await team.start(command=["sh"], output=output) for output in ("text", "json")]
    passed = {"pass": True, "findings": []}
    assert await output_of(text, "echo fine", purpose="check") == passed
    failed = await output_of(text, "echo 2 failed; echo warning >&2; exit 1", purpose="check")
    assert failed["pass"] is False and sorted(failed["findings"][0].splitlines()) == ["2 failed", "warning"]
    assert await output_of(text, "exit 2", purpose="check") == {"pass": False, "findings": ["sh exited with status 2"]}
    assert (await text.run(Job("exit 75", purpose="check"))).reason == "transient"

    assert await output_of(as_json, "echo []", purpose="check") == passed
    assert await output_of(as_json, """echo '{"pass": false}'""", purpose="check") == {"pass": False}
    assert (await output_of(as_json, """echo '{"pass": true}'; exit 1""", purpose="check"))["pass"] is False
    assert (await as_json.run(Job("""echo 'log {"pass": false}'""", purpose="check"))).reason == "error"


async def test_large_streams_neither_hang_nor_get_cut(team):
    agent = await team.shell("head -c 1000000 /dev/zero >&2; head -c 5000000 /dev/zero | tr '\\0' x; cat")
    prompt = "-" + "p" * 300_000
    outcome = await agent.run(Job(value=team.artifacts.keep(prompt)))
    assert team.artifacts.load(outcome.output) == "x" * 5_000_000 + prompt

    deaf = await team.shell("seq 200000 >&2; exit 1")
    error = (await deaf.run(Job(value=team.artifacts.keep(prompt)))).error
    assert error.endswith("199999\n200000") and len(error) <= MAX_ERROR_CHARS


def test_endless_output_is_refused(monkeypatch):
    class NoRelay:
        ended = False

        def listen(self, selector): ...

    monkeypatch.setattr(execution, "MAX_VALUE_BYTES", 100_000)
    with pytest.raises(StepError, match="more than 100000 bytes"):
        execution.Execution(b"", LiveOutput(Mock()), keep_stdout=True).run(["/usr/bin/yes"], {}, NoRelay())


async def test_a_child_that_holds_stdout_is_killed(team):
    agent = await team.shell("sleep 600 & echo $!")
    assert not alive(await output_of(agent))


async def test_a_command_has_only_the_three_standard_descriptors(team):
    probe = "import os; print([n for n in range(3, 99) if os.path.exists(f'/dev/fd/{n}')])"
    assert await output_of(await team.start(command=[sys.executable, "-Sc", probe])) == "[]"


async def test_descriptors_and_folders_do_not_pile_up(team):
    agent = await team.start(command=["sh"])
    runner = psutil.Process(int(await output_of(agent, "echo $PPID")))
    before = psutil.Process().num_fds(), runner.num_fds()
    for _ in range(30):
        await output_of(agent, "true")
    assert runner.num_fds() == before[1]
    for number in range(10):
        task = asyncio.create_task(agent.run(Job(f"touch {number}; sleep 600")))
        await until((team.folder / str(number)).exists)
        task.cancel()
        await asyncio.wait([task])
    await output_of(agent, "true")
    assert psutil.Process().num_fds() <= before[0]
    assert team.step_folders() == []


async def test_finding_the_program(team):
    script = team.folder / "tool.sh"
    script.write_text("#!/bin/sh\necho found")
    for program, words in [("./tool.sh", "not an executable"), ("tool.sh", "write ./tool.sh"), ("ls -l", "a list")]:
        with pytest.raises(Refused, match=words):
            await team.start(command=[program])
    script.chmod(0o755)
    agent = await team.start(command=["./tool.sh"])
    assert await output_of(agent) == "found"
    script.unlink()
    assert "./tool.sh cannot be started" in (await agent.run(Job())).error


async def test_checks_and_failures_keep_their_logs_and_plain_steps_keep_nothing(team):
    agent = await team.shell('echo out; echo err >&2; exit "$(cat)"')

    async def kept(status, **body):
        job = Job(status, **body)
        await agent.run(job)
        return {name: (team.artifacts.root / file["sha256"]).read_text() for name, file in job.records.items()}

    assert await kept(0) == {}
    assert not team.artifacts.root.exists()
    for status, purpose in [(0, "check"), (1, "check"), (3, "work"), (75, "work")]:
        records = await kept(status, purpose=purpose)
        assert sorted(records["log"].split()) == ["err", "out"]
        assert json.loads(records["command"])["exit_status"] == status
        assert json.loads(records["command"])["argv"][:2] == ["sh", "-c"]


def test_a_long_log_keeps_both_ends(monkeypatch):
    monkeypatch.setattr(printed, "MAX_LOG_BYTES", 8)
    log = printed.Log()
    for digit in "0123456789":
        log.add(2 * digit.encode())
    assert log.file().read() == b"0011\n[12 bytes are left out]\n8899"


async def test_the_end_of_what_a_silent_command_last_printed_is_told_and_its_log_outlasts_a_stop(team):
    job = Job()
    running = asyncio.create_task((await team.shell("seq 10000; sleep 60")).run(job))
    while not (tail := await job.outputs.get()).endswith("9999\n10000"):
        pass
    assert len(tail) <= 2000
    running.cancel()
    await asyncio.wait([running])
    assert next(team.home.rglob(job.records["log"]["sha256"])).read_text().startswith("1\n2\n")
