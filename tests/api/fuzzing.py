"""Hooks for schemathesis. Random names would all end at 404, so most requests are pointed at things that exist."""

import zlib

import schemathesis

PLAN = {
    "inputs": {"note": {"type": "json", "default": 1}},
    "budget": {"cost_usd": 1},
    "steps": [{"id": "ok", "agent": "user", "input": "Ship {{ inputs.note }}?"}],
}
REAL = {"run_id": "real", "run_ids": ["real"], "step_id": "ok", "plan": PLAN, "cron": "0 0 1 1 *", "name": "real"}


@schemathesis.hook
def before_call(context, case, kwargs):
    name = case.operation.definition.raw["operationId"]
    if name == "events" and not isinstance(case.body, dict):  # with no body, it would be a long poll
        case.body, case.media_type = {}, "application/json"
    if not isinstance(body := case.body, dict):
        return
    toss = zlib.crc32(ascii(body).encode())
    if toss % 4 and name not in ("cancel", "schedule_remove"):  # which would leave nothing to point at
        (case.headers or {}).pop("Waybill-Project", None)
        body |= {key: value for at, (key, value) in enumerate(REAL.items(), 1) if key in body and (toss >> 3 * at) % 8}
    if name in ("wait", "wait_many", "events") or "seconds" in body:
        body["seconds"] = 0  # a long poll would only wait
