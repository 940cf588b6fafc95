"""The tests' Python agent. Its input names one of these functions as `do`, and holds that one's arguments."""

import os
import re
import signal
import time

import psutil
import waybill
from fleet_facts import find_effect, make_effect, note_start, pass_gate


def work(input, ctx):
    note_start(ctx)
    arguments = dict(input or {})
    return globals()[arguments.pop("do", "echo")](ctx, **arguments)


def length(input, ctx):
    """Another agent, for an input that must be passed whole."""
    note_start(ctx)
    return len(input)


def echo(ctx, value=None, seconds=0):
    time.sleep(seconds)
    return value


def hold(ctx, gate="go", value=None):
    pass_gate(ctx, gate)
    return ctx.attempt if value is None else value


def spin(ctx, seconds):
    """One call into C, which keeps the interpreter's lock throughout."""
    os.nice(19)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        re.match(r"(a+)+$", "a" * 100 + "b")
    except KeyboardInterrupt:
        return "spun"


def fail(ctx):
    raise ValueError("it went wrong")


def flaky(ctx, value=None):
    if ctx.attempt == 1:
        raise waybill.Transient("not yet")
    return value


def kill_own_worker(ctx, parent_of_workers):
    pass_gate(ctx, "kill")
    next(each for each in psutil.Process().parents() if each.ppid() == parent_of_workers).kill()
    time.sleep(600)


def text(ctx, size, letter="x"):
    return letter * size


def measure(ctx, texts):
    return [[each[0], len(each)] for each in texts]


def effect(ctx, key, pause=None, look_up=False, idempotent=False, undo=False):
    """The first attempt stops at the gate: `before` the effect, `inside` it and yet to act, `unrecorded` or `after`."""

    def reach(place):
        if pause == place and ctx.attempt == 1:
            pass_gate(ctx, "go")

    def action():
        reach("inside")
        result = make_effect(ctx, key)
        reach("unrecorded")
        return result

    reach("before")
    lookup = (lambda: find_effect(ctx, key)) if look_up else None
    result = ctx.effect(key, action, lookup=lookup, idempotent=idempotent, compensate=undo_effect if undo else None)
    reach("after")
    return result


def undo_effect(result, ctx):
    note_start(ctx)
    make_effect(ctx, f"undo-{result.removeprefix('made ')}")


def effect_of_attempt(ctx):
    """Each attempt has a gate and an effect of its own."""
    pass_gate(ctx, ctx.attempt)
    return ctx.effect(f"k{ctx.attempt}", lambda: make_effect(ctx, f"k{ctx.attempt}"))


def count(ctx, to, pause_at):
    for number in range(ctx.restore(0), to):
        if number == pause_at and ctx.attempt == 1:
            pass_gate(ctx, "go")
        make_effect(ctx, number)
        ctx.checkpoint(number + 1)
    return to


def delegate(ctx, tasks):
    return ctx.delegate_all(tasks)


def hand_off(ctx, to, input):
    ctx.handoff(to, input)
