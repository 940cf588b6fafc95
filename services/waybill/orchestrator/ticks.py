"""A tick becomes a submission inside the transaction that starts its run."""

from typing import NamedTuple

from waybill.contracts.errors import Refused
from waybill.contracts.limits import MAX_ERROR_CHARS
from waybill.contracts.team import Team
from waybill.core import schedules
from waybill.core.commands import Submit
from waybill.core.encoding import shorten
from waybill.core.slice import Slice
from waybill.core.state import task_id
from waybill.core.validation import check_team
from waybill.ledger.schedules import read_schedule, write_schedule
from waybill.ledger.transaction import Transaction


class Tick(NamedTuple):
    """The schedule may be due."""

    name: str
    team_file: str  # of the process that found it so; empty on a fleet


async def take(locked: Transaction, state: Slice, team: Team, tick: Tick, now: float) -> Submit | None:
    schedule = await read_schedule(locked.session, locked.project, tick.name)
    if not schedule or schedule.team_file not in ("", tick.team_file) or (schedule.due_at or now + 1) > now:
        return None
    after, fired = schedules.fire(schedule, now)
    submit = None
    if fired:
        run_id = schedule.run_id(fired)
        try:
            await locked.load_plans(state, {schedule.plan_hash})
            check_team(graph := state.graphs[schedule.plan_hash], team)
            await locked.load_steps(state, {task_id(run_id)})
            if state.runs.get(run_id) and state.runs[run_id].scheduled != fired:
                raise Refused(f"a run with the id {run_id} had been submitted by hand")
            submit = Submit(run_id, graph, schedule.inputs, state.driver or "", tick.team_file or None, fired)
        except (Refused, ValueError, KeyError) as error:  # the plan may be one that this version cannot read
            after, _ = schedules.fire(schedule, now, shorten(f"its plan cannot run: {error}", MAX_ERROR_CHARS))
    await write_schedule(locked.session, locked.project, after)
    locked.has_news = True
    return submit
