"""A timeout ends whatever runs, before the next attempt begins."""

BLOCKS = """
import fcntl, time

def work(path, ctx):
    with open(path, "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # fails while an earlier attempt lives
        print(ctx.attempt, file=file, flush=True)
        time.sleep(600 * (ctx.attempt == 1))
    return "alone"
"""


async def test_d4_a_blocked_function_times_out_and_its_retry_does_not_overlap_it(bench, monkeypatch):
    monkeypatch.chdir(bench.folder)
    (bench.folder / "blocks.py").write_text(BLOCKS)
    step = {"id": "a", "agent": "blocker", "input": "starts", "timeout": "2s"}
    step = (await bench.run({"blocker": {"python": "blocks:work"}}, step)).steps["a"]
    assert (step.output, (bench.folder / "starts").read_text()) == ("alone", "1\n2\n")
