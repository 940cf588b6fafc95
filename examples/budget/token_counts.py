"""Meters its work as a model agent would: it reserves the most that it may use, and reports what it used."""

import inspect
import io
import tokenize
from importlib import import_module

import waybill


def count(module: str, ctx: waybill.Context) -> dict[str, str | int]:
    source = inspect.getsource(import_module(module))
    ctx.reserve(tokens=len(source))
    tokens = sum(1 for _ in tokenize.generate_tokens(io.StringIO(source).readline))
    ctx.usage(calls=1, tokens=tokens)
    return {"module": module, "tokens": tokens}
