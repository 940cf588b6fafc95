"""`answer`, `approve`, `deny` and `cancel`."""

import shlex

from waybill.cli.text import show, show_json
from waybill.contracts.receipt import RunState
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.connecting import connect
from waybill.operations.requests import AnswerRequest, RunRequest
from waybill.operations.results import RunResult
from waybill.settings import load_settings


async def answer(run_id: str, step_id: str, words: list[str], as_json: bool, *, verdict: bool = False) -> None:
    is_form = len(words) > 1 and all("=" in word for word in words)  # whose values may hold spaces
    text = shlex.join(words) if is_form else " ".join(words)
    async with connect(load_settings()) as client:
        request = AnswerRequest(run_id=run_id, step_id=step_id, text=text, verdict=verdict)
        await _print(client, await client.call(table.ANSWER, request), f"answered {step_id}", as_json)


async def cancel(run_id: str, as_json: bool) -> None:
    async with connect(load_settings()) as client:
        await _print(client, await client.call(table.CANCEL, RunRequest(run_id=run_id)), "cancelled", as_json)


async def _print(client: Client, result: RunResult, done: str, as_json: bool) -> None:
    if as_json:
        await client.fetch_output(result)
        show_json(result)
    elif result.undriven and result.state == RunState.RUNNING:
        show(f"{done}; no process drives run {result.id}. To continue: waybill resume {result.id}")
    else:
        show(f"{done}; run {result.id} is {result.state}")
