"""`schedule`."""

from collections.abc import Iterator
from pathlib import Path

from waybill.cli.loading import check_approvals, checked_team, read_inputs
from waybill.cli.text import columns, counted, one_line, show, show_json, tell
from waybill.cli.upkeep import call
from waybill.files import load_plan
from waybill.operations import table
from waybill.operations.connecting import connect
from waybill.operations.local import local
from waybill.operations.paging import PageRequest
from waybill.operations.timetable import AddScheduleRequest, MissedTicks, ScheduledRun, ScheduleRequest, ScheduleResult
from waybill.settings import load_settings


async def add(
    name: str, path: Path, cron: str, timezone: str, pairs: list[str], replace: bool, team: Path | None, as_json: bool
) -> None:
    settings, plan = load_settings(), load_plan(path)
    inputs = read_inputs(plan, pairs)
    request = AddScheduleRequest(name=name, plan=plan.graph.data, cron=cron, timezone=timezone, replace=replace)
    async with (
        connect(settings) if settings.api_url() else local(settings, checked_team(plan, team), create=True) as to
    ):
        await check_approvals(plan, to)
        request = request.model_copy(update={"inputs": await to.with_files(inputs)})
        _print_change(await to.call(table.SCHEDULE_ADD, request), as_json)


async def set_paused(name: str, paused: bool, as_json: bool) -> None:
    operation = table.SCHEDULE_PAUSE if paused else table.SCHEDULE_RESUME
    _print_change(await call(operation, ScheduleRequest(name=name)), as_json)


async def remove(name: str, as_json: bool) -> None:
    removed = await call(table.SCHEDULE_REMOVE, ScheduleRequest(name=name))
    if as_json:
        show_json(removed)
    else:
        show(f"removed schedule {name}; its runs stay")


async def list_all(as_json: bool) -> None:
    found = await call(table.SCHEDULE_LIST, PageRequest())
    while found.next:
        page = await call(table.SCHEDULE_LIST, PageRequest(cursor=found.next))
        found.schedules, found.next = found.schedules + page.schedules, page.next
    if as_json:
        show_json(found)
        return
    rows = [
        (it.name, it.cron, it.timezone, _next(it), *_ran(it.runs[0] if it.runs else None), it.missed_total)
        for it in found.schedules
    ]
    heading = ("SCHEDULE", "CRON", "ZONE", "SCHEDULED", "LAST RAN", "STATE", "VERIFIED", "MISSED")
    show(columns([heading, *rows]) if rows else "no schedules")
    for schedule in found.schedules:
        for warning in _warnings(schedule):
            show(warning)


async def show_one(name: str, as_json: bool) -> None:
    schedule = await call(table.SCHEDULE_SHOW, ScheduleRequest(name=name))
    if as_json:
        show_json(schedule)
        return
    about = [
        ("schedule:", schedule.name),
        ("cron:", f"{schedule.cron} in {schedule.timezone}"),
        ("plan:", one_line(schedule.plan or "-")),
        ("inputs:", ", ".join(schedule.inputs) or None),
        ("scheduled:", _next(schedule)),
    ]
    runs = [(run.id, *_ran(run)[1:], one_line(run.note or "")) for run in schedule.runs]
    lines = [columns(about), "", columns([("RAN", "STATE", "VERIFIED", ""), *runs]) if runs else "it has not run"]
    lines += [f"missed {_ticks(each)}: {one_line(each.why)}" for each in schedule.missed]
    show("\n".join([*lines, *_warnings(schedule)]))


def _print_change(schedule: ScheduleResult, as_json: bool) -> None:
    if as_json:
        show_json(schedule)
    else:
        show(f"schedule {schedule.name} " + ("is paused" if schedule.paused else f"next ticks at {_next(schedule)}"))
    for warning in _warnings(schedule):
        tell(warning)


def _next(schedule: ScheduleResult) -> str | None:
    return "paused" if schedule.paused else schedule.scheduled


def _ran(run: ScheduledRun | None) -> tuple[str | None, ...]:
    return (run.tick, run.state or "pruned", run.state and ("yes" if run.verified else "no")) if run else (None,) * 3


def _ticks(ticks: MissedTicks) -> str:
    return f"{'at least ' * ticks.at_least}{counted(ticks.count, 'tick')} from {ticks.first}"


def _warnings(schedule: ScheduleResult) -> Iterator[str]:
    if schedule.overdue:
        yield f"warning: {schedule.name}: overdue by {_ticks(schedule.overdue)}; only the newest will run"
    yield from (f"warning: {schedule.name}: {one_line(warning, 1_000)}" for warning in schedule.warnings)
