"""Scripted agents, which give the picture something to show."""

import time
from pathlib import Path

MENDED = """from billing import gateway


def charge(order):
    key = f"order-{order.id}"
    for attempt in range(3):
        try:
            return gateway.pay(order, key=key)
        except gateway.Timeout:
            if earlier := gateway.find(key):
                return earlier
    raise gateway.Unavailable(order.id)
"""


def scout(_, ctx):
    time.sleep(0.6)
    ctx.usage(tokens=18_400, cost_usd=0.07, calls=3)
    return [f"Report {4100 + number}" for number in range(48)]


def reader(report, ctx):
    time.sleep(0.1 + int(report[-1]) / 40)
    ctx.usage(tokens=5_200, cost_usd=0.012, calls=1)
    return {"report": report, "cause": "a retry after a timeout"}


def coder(_, ctx):
    time.sleep(1.2)
    Path("billing/charge.py").write_text(MENDED)
    ctx.usage(tokens=96_000, cost_usd=0.84, calls=14)
    return "Each charge now has a key, and a timeout is looked up before it is tried again."


def writer(_, ctx):
    time.sleep(0.7)
    ctx.usage(tokens=7_100, cost_usd=0.05, calls=1)
    refund = " The second charge will be refunded within five days." if ctx.review else ""
    return f"We charged some orders twice last week, and we are sorry.{refund}"


def editor(work):
    findings = [] if "refunded" in work["output"] else ["It does not say when the money comes back."]
    return {"pass": not findings, "findings": findings}
