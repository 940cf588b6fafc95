"""`diff` and `land`."""

import io
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path

from waybill.cli import running
from waybill.cli.following import Follower
from waybill.cli.text import counted, harmless, one_line, show, show_json, tell, write
from waybill.contracts.errors import Conflict, NotFound, Refused, nearest
from waybill.contracts.receipt import RunState
from waybill.contracts.team import MERGE
from waybill.contracts.values import Reference
from waybill.operations import table
from waybill.operations.connecting import connect
from waybill.operations.requests import StatusRequest
from waybill.operations.results import Branch, RunResult
from waybill.repos.git import GitError
from waybill.repos.landing import check_landing, fast_forward, find_checkout
from waybill.settings import load_settings


async def diff(run_id: str, step_id: str | None) -> None:
    async with connect(load_settings()) as client:
        result = await client.call(table.STATUS, StatusRequest(run_id=run_id))
        for title, reference in _diffs(result, step_id).items():
            file = io.BytesIO()
            await client.download(reference["sha256"], file)
            show(f"# {one_line(title)}")
            data = file.getvalue()
            write(harmless(data.decode(errors="replace")).encode() if sys.stdout.isatty() else data)


def _diffs(result: RunResult, step_id: str | None) -> dict[str, Reference]:
    steps = result.steps or {}
    if step_id is not None and step_id not in steps:
        raise NotFound(f"run {result.id!r} has no step {step_id!r}{nearest(step_id, steps)}")
    asked = [part for question in result.questions if step_id in (None, question.step_id) for part in question.changes]
    found = {f"{part['step']}: {part['stat']}": part["diff"] for part in asked} or {
        f"{name} ({step.state}): {step.commit.stat}": step.commit.diff
        for name, step in steps.items()
        if step.commit and (name == step_id if step_id else step.agent != MERGE)
    }
    if not found:
        raise NotFound(f"{f'step {step_id}' if step_id else f'run {result.id}'} has made no commit")
    return found


class _BeforeLanding(Follower):
    def _print_outcome(self, result: RunResult) -> None:
        """What is landed is the outcome."""


async def land(run_id: str, branch: str | None, as_json: bool) -> None:
    if (result := await _status(run_id)).state == RunState.RUNNING:
        with redirect_stdout(sys.stderr):
            await running.follow(_BeforeLanding(run_id, as_json=False, quiet=False))
        result = await _status(run_id)
    try:
        # All are checked before any is moved.
        moves = []
        for each in _chosen(result, branch):
            checkout = await find_checkout(Path.cwd(), each.place, each.pinned)
            current = await check_landing(checkout, each.place, each.pinned, each.commit, each.branch)
            moves.append((each, checkout, current))
        landed = []
        for each, checkout, current in moves:
            gained = await fast_forward(checkout, each.commit)
            landed.append({"repo": each.repo, "checkout": checkout, "branch": current, "commit": each.commit})
            if not as_json:
                news = f"gained {counted(gained, 'commit')}, up to" if gained else "already has"
                show(f"{current} in {checkout} {news} {each.commit[:12]} of {each.branch}")
    except GitError as error:
        raise Refused(str(error)) from None
    if result.state != RunState.COMPLETED:
        tell(f"note: run {run_id} is {result.state}, so this is only the part that was verified and merged")
    if as_json:
        show_json({"landed": landed})


async def _status(run_id: str) -> RunResult:
    async with connect(load_settings()) as client:
        return await client.call(table.STATUS, StatusRequest(run_id=run_id, steps=False))


def _chosen(result: RunResult, name: str | None) -> list[Branch]:
    if not result.branches:
        hint = f"; approve first: waybill approve {shlex.quote(result.id)} --all" if result.questions else ""
        raise Conflict(f"run {result.id} is {result.state}, and has merged nothing{hint}")
    names = [each.branch for each in result.branches]
    chosen = [each for each in result.branches if name in (None, each.branch)]
    if not chosen:
        raise NotFound(f"run {result.id} did not merge into {name!r}{nearest(name or '', names)}")
    if len({each.repo for each in chosen}) < len(chosen):
        raise Refused(f"run {result.id} merged into {', '.join(names)}; choose one with --branch")
    return chosen
