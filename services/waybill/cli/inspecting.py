"""`status`, `receipts` and `replay`."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from waybill.cli.budgets import shortfall, spending
from waybill.cli.execution import FAILED
from waybill.cli.following import ending, merged, show_result
from waybill.cli.questions import describe_question
from waybill.cli.text import columns, counted, one_line, show, show_json, state_label
from waybill.contracts.receipt import ChainedReceipt, State
from waybill.operations import table
from waybill.operations.connecting import connect
from waybill.operations.digest import LeftOut, in_tree_order
from waybill.operations.requests import ListRequest, ReceiptsRequest, RunRequest, StatusRequest
from waybill.operations.results import RunResult, StepResult
from waybill.settings import load_settings

MAX_DIFFERENCES_SHOWN = 50
MAX_LIVE_STEPS = 12
LIVE_LINES = 5


async def status(run_id: str, as_json: bool, unfolded: bool) -> None:
    async with connect(load_settings()) as client:
        whole = partial(client.call, table.STATUS, StatusRequest(run_id=run_id))
        if as_json:
            await client.fetch_outputs(result := await whole())
            show_result(result)
        elif unfolded:
            result = await whole()
            result.steps = dict(in_tree_order(result.steps or {}))
            show("\n".join(_describe(result, [], shortfall(result))))
        else:
            found = await client.call(table.RUN_DIGEST, RunRequest(run_id=run_id))
            needs_all = found.left_out and any(question.kind == "budget" for question in found.questions)
            show("\n".join(_describe(found, found.left_out, shortfall(await whole() if needs_all else found))))


def _describe(result: RunResult, left_out: list[LeftOut], missing: Iterator[str]) -> Iterator[str]:
    name = f" ({one_line(result.name)})" if result.name else ""
    version = f", plan version {result.version}" if result.version > 1 else ""
    yield f"run {result.id}{name}{version}: {ending(result)}"
    if used := spending(result):
        yield f"used: {used}"
    rows: list[tuple[object, ...]] = [("STEP", "STATE", "AGENT", "WORKER", "EPOCH", "ATTEMPTS", "")]
    for step_id, step in (result.steps or {}).items():
        label = _label(step.state, step.final, bool(step.checks))
        details = _details(step, result.version)
        rows.append((step_id, label, step.agent, step.worker, step.epoch, step.attempts or None, details))
    yield columns(rows)
    folded: Counter[str] = Counter()
    for some in left_out:
        folded[_label(some.state, some.final, some.checked)] += some.count
    if folded:
        yield f"not shown: {', '.join(f'{count:,} {label}' for label, count in folded.items())}; --all shows them"
    yield from _live_output(result.steps or {})
    yield from missing
    yield from merged(result)
    yield from (describe_question(result.id, question) for question in result.questions)
    yield from (f"warning: {warning}" for warning in result.warnings)


def _live_output(steps: dict[str, StepResult]) -> Iterator[str]:
    printing = [(step_id, step.live_output) for step_id, step in steps.items() if step.live_output]
    for step_id, output in printing[:MAX_LIVE_STEPS]:
        yield f"{step_id} is printing:"
        yield from (f"  | {one_line(line, 160)}" for line in output.splitlines()[-LIVE_LINES:])


def _label(state: State, final: bool, is_checked: bool) -> str:
    return "DONE (unverified)" if final and state == State.DONE and is_checked else state_label(state, final)


def _details(step: StepResult, version: int) -> str:
    checks = [f"{'passed' if check['passed'] else 'failed'} {check['check']}" for check in step.checks]
    commit = step.commit and f"commit {step.commit.id[:12]}"
    parts = [step.progress, step.reason, commit, *checks, step.error, spending(step)]
    if step.round > 1:
        parts.append(f"round {step.round}")
        if not step.final:
            parts += [
                f"sent back: {it['problem']}" + f" ({it['evidence']})" * bool(it["evidence"]) for it in step.findings
            ]
    if step.tolerated:
        parts.append(f"{counted(step.tolerated, 'failed item')} tolerated")
    if step.final and step.version < version:
        how = "reused" if step.reused else "left" if step.state == State.SUPERSEDED else "kept"
        parts.append(f"{how} from version {step.version}")
    return "; ".join(one_line(part) for part in parts if part)


async def overview(limit: int, as_json: bool) -> None:
    async with connect(load_settings()) as client:
        found = await client.call(table.OVERVIEW, ListRequest(limit=limit))
    if as_json:
        show_json(found)
        return
    runs = [
        (
            run.id,
            run.state,
            run.created_at[:19] + "Z",
            one_line(run.name or "-", 60),
            "no process drives it" * run.undriven,
        )
        for run in found.runs
    ]
    show(columns([("RUN", "STATE", "STARTED", "PLAN", ""), *runs]) if runs else "no runs")
    agents = [
        (name, it.queued + it.mailed, it.running, ", ".join(it.workers) or None) for name, it in found.agents.items()
    ]
    if agents:
        show("\n" + columns([("AGENT", "BACKLOG", "RUNNING", "WORKERS"), *agents]))
    doing = [
        (it.run_id, it.step_id, it.agent, one_line(it.progress or (it.live_output or "").rpartition("\n")[2], 100))
        for it in found.activity
    ]
    if doing:
        show("\n" + columns([("RUN", "STEP", "AGENT", "NOW"), *doing]))
    show(f"\n{counted(found.dead_letters, 'dead letter')}{'; see `waybill dead list`' * bool(found.dead_letters)}")
    for agent in found.agents.values():
        if agent.warning:
            show(f"warning: {agent.warning}")


async def receipts(run_id: str, as_json: bool) -> None:
    async with connect(load_settings()) as client:
        after = 0
        while page := (await client.call(table.RECEIPTS, ReceiptsRequest(run_id=run_id, after=after))).receipts:
            if as_json:
                show_json(*page)
            else:
                show(columns(map(_receipt_row, page)))
            after = page[-1].seq


def _receipt_row(receipt: ChainedReceipt) -> tuple[object, ...]:
    about = receipt.changes | receipt.facts
    note = one_line(str(about.get("error") or about.get("key") or about.get("reason") or ""))
    actor = receipt.actor + (f" epoch {receipt.owner_epoch}" if receipt.owner_epoch else "")
    return receipt.seq, receipt.at, receipt.step_id or "(run)", receipt.kind, receipt.state, actor, note


async def replay(run_id: str, rebuild: bool, as_json: bool) -> int:
    async with connect(load_settings()) as client:
        found = await client.call(table.REBUILD if rebuild else table.REPLAY, RunRequest(run_id=run_id))
    if as_json:
        show_json(found)
    elif found.receipts is None:
        show(f"run {run_id}: the chain of receipts is broken: {found.differences[0]}")
    elif found.equal:
        show(f"run {run_id}: the stored state {'is made of' if rebuild else 'equals'} its {found.receipts:,} receipts")
    else:
        show("\n".join(found.differences[:MAX_DIFFERENCES_SHOWN]))
        differences = counted(len(found.differences), "difference")
        show(f"run {run_id}: {differences}; `waybill replay {run_id} --rebuild` restores the state from the receipts")
    return 0 if found.equal else FAILED
