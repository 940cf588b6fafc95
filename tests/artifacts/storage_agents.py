"""Agents for the fleet in this folder's tests."""

import json
import os
from pathlib import Path

from fleet_facts import note_start, pass_gate
from waybill.contracts.errors import StepError

LARGE = 100_000


def work(input, ctx):
    note_start(ctx)
    arguments = dict(input)
    return globals()[arguments.pop("do")](ctx, **arguments)


def echo(ctx, value):
    return value


def write(ctx, text):
    (ctx.out / "data").write_text(text)


def read(ctx):
    return (ctx.folder / "data").read_text()


def use_every_call(ctx):
    """Each value is large, and the second attempt reads what the first one or its child wrote."""
    saved = ctx.restore()
    ctx.checkpoint("c" * LARGE)
    effect = ctx.effect("e", lambda: "e" * LARGE)
    child = ctx.delegate("store", {"do": "echo", "value": "d" * LARGE})
    return saved + effect + child


def lend_token(ctx):
    Path("token.new").write_text(json.dumps([ctx._store._token, dict(os.environ)]))
    Path("token.new").rename(f"token-{ctx.run_id}")
    pass_gate(ctx, "go")


def late(ctx, letter):
    pass_gate(ctx, "go")
    return letter * LARGE


def name_in_call(ctx, reference):
    answer = ctx._link.ask("call", {"op": "delegate", "key": "k", "tasks": [{"agent": "store", "input": reference}]})
    try:
        ctx._store.open(reference["sha256"])
    except StepError as error:
        return [answer["error"], str(error)]


def name_as_output(ctx, reference):
    ctx._store.keep_json = lambda encoded: reference


def name_as_file(ctx, reference):
    write(ctx, "")
    ctx._store.put = lambda file: reference
