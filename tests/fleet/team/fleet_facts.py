"""How agents leave the facts that `tests.fleet.facts` reads. They run in the fleet's folder."""

import os
import time
from pathlib import Path


def append(name, *words):
    with Path(name).open("a") as file:
        file.write(" ".join(map(str, words)) + "\n")


def note_start(ctx):
    worker = os.environ["FLEET_WORKER"]
    append("starts", ctx.run_id, ctx.step_id, "python", ctx.attempt, ctx.epoch, worker, os.getpid(), time.time())


def make_effect(ctx, key):
    append("effects", ctx.run_id, key, ctx.epoch)
    return f"made {key}"


def find_effect(ctx, key):
    return f"made {key}" if f"\n{ctx.run_id} {key} " in "\n" + Path("effects").read_text() else None


def pass_gate(ctx, gate):
    Path("gates", f"{ctx.run_id}.{gate}.reached").touch()
    while not Path("gates", f"{ctx.run_id}.{gate}").exists():
        time.sleep(0.02)
