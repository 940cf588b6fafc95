import asyncio
import io
import os

from waybill.contracts.limits import MAX_ARTIFACT_BYTES, MAX_FILES_PER_STEP

from tests.agents.support import Job, output, output_of, until


async def test_large_values_go_by_reference(team):
    agent = await team.python("def work(input): return input * 2")
    outcome = await agent.run(Job(value=team.artifacts.keep("é" * 40_000)))
    assert outcome.output == team.artifacts.keep("é" * 80_000) and "sha256" in outcome.output

    missing = {"sha256": "0" * 64, "size": 1}
    for job in (Job(value=missing), Job(1, files={"a": missing})):
        outcome = await agent.run(job)
        assert outcome.reason == "error" and f"artifact {'0' * 64} is not in" in outcome.error


async def test_files_go_in_and_regular_files_come_out(team):
    (team.folder / "secret").write_text("private")
    agent = await team.shell("""
        team=$PWD; cd "$WAYBILL_STEP_DIR"; mkdir out/deep locked; touch locked/file; chmod 500 locked
        cp in/a.txt out/deep/b.txt; ln -s "$team/secret" out/link; ln -s "$team" out/folder; mkfifo out/pipe
    """)
    file = team.artifacts.put(io.BytesIO(b"content"))
    assert (await agent.run(Job(files={"in/a.txt": file}))).files == {"deep/b.txt": file}
    assert team.step_folders() == []
    assert (team.folder / "secret").exists()


async def test_what_out_may_not_hold(team):
    agent = await team.python("def work(input, ctx): exec(input, {'out': ctx.out, 'os': os})")
    cases = {
        "out.rmdir(); out.symlink_to(os.getcwd())": "symbolic link",
        f"for n in range({MAX_FILES_PER_STEP + 1}): (out / str(n)).touch()": f"more than {MAX_FILES_PER_STEP} files",
        f"open(out / 'vast', 'w').truncate({MAX_ARTIFACT_BYTES + 1})": f"the limit is {MAX_ARTIFACT_BYTES}",
        "(out / '\\udcff').touch()": "\\udcff",
    }
    for code, words in cases.items():
        assert words in (await agent.run(Job(code))).error
    assert await output_of(agent, "out.rmdir()") is None
    assert team.step_folders() == []


async def test_abandoned_folders_are_removed_and_live_ones_are_not(team):
    agent = await team.python("""
        def work(input, ctx):
            ctx.progress(ctx.folder)
            while not os.path.exists("go"): time.sleep(0.01)
            return ctx.out.is_dir()
    """)
    job = Job()
    task = asyncio.create_task(agent.run(job))
    await job.progress.get()
    abandoned = team.home / "steps" / "waybill-dead-1-x"
    (abandoned / "step").mkdir(parents=True)
    for folder in team.step_folders():
        os.utime(folder, (0, 0))
    await team.start(python="tools:work")
    await until(lambda: not abandoned.exists())
    (team.folder / "go").touch()
    assert output(await task) is True
