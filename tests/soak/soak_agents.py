"""The soak's agents. Each result names the attempt that made it, and whoever is given one notes which it was."""

import fcntl
import time
from pathlib import Path

from fleet_facts import append, find_effect, make_effect, note_start, pass_gate


def add(input, ctx):
    """The sum of `number`, of the results that it comes `after`, and of those that it delegates."""
    note_start(ctx)
    if input.get("hold") and ctx.attempt == 1:
        pass_gate(ctx, "go")
    given = [*input.get("after", []), *ctx.delegate_all(("add", each) for each in input.get("delegate", []))]
    for result in given:
        note_use(ctx, result)
    time.sleep(input.get("seconds", 0))
    if key := input.get("effect"):
        assert send(ctx, key, input["look_up"]) == f"made {key}"
    return {"sum": input["number"] + sum(result["sum"] for result in given), "by": [ctx.step_id, ctx.epoch]}


def judge(input, ctx):
    note_start(ctx)
    note_use(ctx, input["output"])
    return {"pass": input["output"]["sum"] >= input["input"]["number"], "findings": []}


def note_use(ctx, result):
    append("uses", ctx.run_id, *result["by"])


def send(ctx, key, look_up):
    def action():
        time.sleep(0.05)  # so that faults fall between the intent and the act, and between the act and its record
        result = make_effect(ctx, key)
        time.sleep(0.05)
        return result

    # Shared, so it keeps no attempts apart. It only shows the person whether any may yet act.
    with Path("locks", f"{ctx.run_id}.{key}").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        return ctx.effect(key, action, lookup=(lambda: find_effect(ctx, key)) if look_up else None)
