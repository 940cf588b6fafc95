"""Schedules: what is to come, what ran, and what was verified."""

import shlex
import time
from contextlib import suppress

from waybill.contracts.errors import Refused
from waybill.contracts.limits import MAX_COUNTED_TICKS
from waybill.contracts.receipt import RunState
from waybill.core import schedules
from waybill.core.schedules import Missed, Schedule
from waybill.ledger.history import Snapshot
from waybill.operations.backend import Backend
from waybill.operations.overview import service_warning
from waybill.operations.paging import PageRequest
from waybill.operations.plans import agents_of
from waybill.operations.submitting import check_plan, input_values
from waybill.operations.team_file import team_path
from waybill.operations.timetable import (
    AddScheduleRequest,
    MissedTicks,
    ScheduledRun,
    ScheduleList,
    ScheduleRequest,
    ScheduleResult,
)

GRACE_SECONDS = 2.0  # a sweep is about to see to a tick that is no older


async def add(backend: Backend, request: AddScheduleRequest) -> ScheduleResult:
    """Run a plan at each tick of a cron expression. Safe to repeat."""
    graph = backend.plans.compile(request.plan)
    await check_plan(backend, graph)
    inputs = await input_values(backend, graph, request.inputs)
    team_file = backend.team_name or ""
    new = Schedule(request.name, " ".join(request.cron.split()), request.timezone, graph.hash, inputs, team_file)
    stored = await backend.ledger.schedules.put(
        new.name, graph, lambda old: schedules.put(old, new, time.time(), may_replace=request.replace)
    )
    return await _describe(backend, stored)


async def list_all(backend: Backend, request: PageRequest) -> ScheduleList:
    """Each schedule, with its next tick and its last run."""
    found = await backend.ledger.schedules.page(request.cursor or "", request.limit + 1)
    page, cursor = request.cut(found, lambda schedule: schedule.name)
    return ScheduleList(schedules=[await _describe(backend, each, runs=1) for each in page], next=cursor)


async def show(backend: Backend, request: ScheduleRequest) -> ScheduleResult:
    """A schedule, with its newest runs and missed ticks."""
    return await _describe(backend, await backend.ledger.schedules.get(request.name), runs=None)


async def pause(backend: Backend, request: ScheduleRequest) -> ScheduleResult:
    """Start no more runs. Those that have started go on."""
    stored = await backend.ledger.schedules.change(request.name, lambda old: schedules.pause(old, time.time()))
    return await _describe(backend, stored)


async def resume(backend: Backend, request: ScheduleRequest) -> ScheduleResult:
    """Go on from the next tick."""
    stored = await backend.ledger.schedules.change(request.name, lambda old: schedules.resume(old, time.time()))
    return await _describe(backend, stored)


async def remove(backend: Backend, request: ScheduleRequest) -> ScheduleRequest:
    """Forget a schedule. Its runs stay."""
    await backend.ledger.schedules.change(request.name, lambda old: None)
    return request


async def _describe(backend: Backend, schedule: Schedule, runs: int | None = 1) -> ScheduleResult:
    now, plan, scheduled, overdue = time.time(), None, None, None
    warnings = [f"its last tick started no run: {schedule.problem}"] if schedule.problem else []
    with suppress(Refused):  # a broken schedule is listed too; its tick notes the problem
        if schedule.next_tick is not None:
            clock = schedule.clock()
            tick = schedule.next_tick if schedule.next_tick > now else clock.next_after(now)
            scheduled, overdue = clock.name(tick) if tick else None, schedules.overdue(schedule, now - GRACE_SECONDS)
        graph = await backend.plan(schedule.plan_hash)
        plan = graph.plan.name
        if not schedule.paused:
            warnings += await _unserved(backend, schedule, agents_of(graph))
    ticks = {schedule.run_id(tick): tick for tick in schedule.ran[:runs]}
    heads = await backend.ledger.history.heads(list(ticks))
    return ScheduleResult(
        name=schedule.name,
        cron=schedule.cron,
        timezone=schedule.timezone,
        plan=plan,
        inputs=list(schedule.inputs),
        paused=schedule.paused,
        scheduled=scheduled,
        overdue=_missed(overdue) if overdue else None,
        runs=[await _run(backend, run_id, tick, heads.get(run_id)) for run_id, tick in ticks.items()],
        missed=[_missed(each) for each in schedule.missed],
        missed_total=schedule.missed_total,
        warnings=warnings,
    )


def _missed(ticks: Missed) -> MissedTicks:
    return MissedTicks(first=ticks.first, count=ticks.count, at_least=ticks.count == MAX_COUNTED_TICKS, why=ticks.why)


async def _unserved(backend: Backend, schedule: Schedule, agents: set[str]) -> list[str]:
    if backend.is_fleet:
        team = await backend.team()
        return list(filter(None, (service_warning(backend, agent, team) for agent in sorted(agents))))
    if any(schedule.team_file in ("", served) for served in backend.drivers.served_teams()):
        return []
    option = ["--team", str(team_path(schedule.team_file, backend.settings.home))] if schedule.team_file else []
    command = shlex.join(["waybill", "up", *option])
    return [f"nothing is running that would fire it; start `{command}`"]


async def _run(backend: Backend, run_id: str, tick: str, head: Snapshot | None) -> ScheduledRun:
    state, note = head.run.state if head else None, None
    if head is None:
        note = "the run has been pruned"
    elif state == RunState.COMPLETED:
        tally = await backend.ledger.schedules.tally(run_id)
        lacks = {"unchecked": tally.unchecked, "failed and skipped": tally.failed}
        note = ", ".join(f"{count:,} {what}" for what, count in lacks.items() if count)
        note = f"steps: {tally.verified:,} verified, {note}" if note else None if tally.verified else "no check ran"
    elif head.steps:
        note = head.steps[0].error
    return ScheduledRun(tick=tick, id=run_id, state=state, verified=state == RunState.COMPLETED and not note, note=note)
