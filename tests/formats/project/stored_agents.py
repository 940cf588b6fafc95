"""They wait, or fail, until the file `later` exists. Each start and each effect adds a line to `did`."""

import time
from pathlib import Path

HERE = Path(__file__).parent


def did(what):
    with (HERE / "did").open("a") as file:
        file.write(f"{what}\n")
    return what


def work(order, ctx):
    did(f"{ctx.run_id}/{ctx.step_id}")
    ctx.usage(cost_usd=0.25)
    if order == "write":
        (ctx.out / "note.txt").write_text("kept as an artifact")
    elif order == "read":
        return (ctx.folder / "note.txt").read_text()
    elif order == "fail" and not (HERE / "later").exists():
        raise ValueError("not yet")
    elif order == "delegate":
        return ctx.delegate("work", "child") + ctx.ask("Which word?")
    elif order == "hold":
        ctx.effect("charge", lambda: did("the effect"))
        ctx.checkpoint(ctx.restore(f"saved by attempt {ctx.attempt}"))
        did("holding")
        while not (HERE / "later").exists():
            time.sleep(0.05)
        return ctx.restore()
    return order


def edit(text, ctx):
    did(f"{ctx.run_id}/{ctx.step_id}")
    Path("new.txt").write_text(text)
