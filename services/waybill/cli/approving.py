"""`approve --all`."""

import shlex

from waybill.cli.steering import what_follows
from waybill.cli.text import counted, one_line, show, show_json, tell
from waybill.contracts.errors import Conflict
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.connecting import connect
from waybill.operations.lists import RunsRequest
from waybill.operations.requests import AnswerRequest, StatusRequest
from waybill.settings import load_settings


async def approve_all(run_id: str | None, as_json: bool) -> None:
    """Only what waits at this moment: each answer is bound to its question. Forms and failures stay open."""
    async with connect(load_settings()) as client:
        run_ids = [run_id] if run_id else await _asking_runs(client)
        approved = {each: await _approve_in(client, each, as_json) for each in run_ids}
    if as_json:
        show_json({"approved": approved})
    elif not approved:
        show("nothing waits for approval")


async def _asking_runs(client: Client) -> list[str]:
    found: list[str] = []
    cursor = None
    while True:
        page = await client.call(table.RUN_LIST, RunsRequest(only_open=True, cursor=cursor))
        found += [run.id for run in page.runs if run.asking]
        if (cursor := page.next) is None:
            return found[::-1]


async def _approve_in(client: Client, run_id: str, as_json: bool) -> list[str]:
    result, approved = await client.call(table.STATUS, StatusRequest(run_id=run_id, steps=False)), []
    others = [question for question in result.questions if "approve" not in question.options]
    for question in [question for question in result.questions if question not in others]:
        answer = AnswerRequest(
            run_id=run_id, step_id=question.step_id, text="approve", verdict=True, subject=question.subject
        )
        try:
            result = await client.call(table.ANSWER, answer)
        except Conflict as error:
            tell(f"not {question.step_id}: {error}")
            continue
        approved.append(question.step_id)
        if not as_json:
            changes = "".join(f" {part['step']}: {part['stat']}" for part in question.changes)
            show(f"approved {question.step_id}: {one_line(question.text + changes)}")
    if others:
        tell(f"{counted(len(others), 'question')} that no approval answers: waybill status {shlex.quote(run_id)}")
    if not as_json:
        show(what_follows(result, f"approved {counted(len(approved), 'step')}"))
    return approved
