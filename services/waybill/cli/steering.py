"""`answer`, `approve`, `deny`, `budget` and `cancel`."""

import shlex
from collections.abc import Iterator

from waybill.cli.budgets import Holder, budget_table
from waybill.cli.forms import are_pairs, read_pairs
from waybill.cli.text import one_line, show, show_json
from waybill.contracts.errors import NotFound
from waybill.contracts.receipt import RunState
from waybill.core.exhaustion import parse_limits
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.connecting import connect
from waybill.operations.requests import AnswerRequest, BudgetRequest, RunRequest, StatusRequest
from waybill.operations.results import RunResult
from waybill.operations.waits import some_of
from waybill.settings import load_settings

MAX_LEFT_SHOWN = 20


async def answer(
    run_id: str, step_id: str, words: list[str], shown: str | None, as_json: bool, *, verdict: bool = False
) -> None:
    async with connect(load_settings()) as client:
        text = " ".join(words)
        if are_pairs(words):
            questions = (await client.call(table.STATUS, StatusRequest(run_id=run_id, steps=False))).questions
            if form := next((each.form for each in questions if each.step_id == step_id), None):
                text = read_pairs(form, words)
        request = AnswerRequest(run_id=run_id, step_id=step_id, text=text, verdict=verdict, subject=shown)
        result = await client.call(table.ANSWER, request)
        done = "\n".join([*left_open(result.left), f"answered {some_of(result.answered)}"])
        await _print(client, result, done, as_json)


async def budget(run_id: str, step_id: str | None, pairs: list[str], as_json: bool) -> None:
    async with connect(load_settings()) as client:
        if pairs:
            request = BudgetRequest(run_id=run_id, step_id=step_id, limits=parse_limits(" ".join(pairs)))
            await _print(client, await client.call(table.BUDGET, request), f"set {' '.join(pairs)}", as_json)
            return
        result = await client.call(table.STATUS, StatusRequest(run_id=run_id))
    steps = result.steps or {}
    if step_id and step_id not in steps:
        raise NotFound(f"run {run_id!r} has no step {step_id!r}; `waybill status {run_id}` lists its steps")
    holders: dict[str, Holder] = {step_id: steps[step_id]} if step_id else {"": result}
    holders |= {name: step for name, step in steps.items() if step.budget and not step_id}
    if as_json:
        show_json({name: {"budget": holder.budget, "usage": holder.usage} for name, holder in holders.items()})
    else:
        show(budget_table(holders))


async def cancel(run_id: str, as_json: bool) -> None:
    async with connect(load_settings()) as client:
        await _print(client, await client.call(table.CANCEL, RunRequest(run_id=run_id)), "cancelled", as_json)


def left_open(left: dict[str, str]) -> Iterator[str]:
    yield from (f"not {step_id}: {one_line(why)}" for step_id, why in list(left.items())[:MAX_LEFT_SHOWN])
    if len(left) > MAX_LEFT_SHOWN:
        yield f"nor {len(left) - MAX_LEFT_SHOWN:,} more"


def what_follows(result: RunResult, done: str) -> str:
    if result.undriven and result.state == RunState.RUNNING:
        return f"{done}; no process drives run {result.id}. To continue: waybill resume {shlex.quote(result.id)}"
    return f"{done}; run {result.id} is {result.state}"


async def _print(client: Client, result: RunResult, done: str, as_json: bool) -> None:
    if as_json:
        await client.fetch_output(result)
        show_json(result)
    else:
        show(what_follows(result, done))
