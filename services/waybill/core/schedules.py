"""A schedule only moves forward, in the transaction that submits its run. So no tick can run twice."""

from dataclasses import dataclass, field, replace
from itertools import islice, takewhile

from waybill.contracts.errors import Conflict, Refused
from waybill.contracts.limits import MAX_COUNTED_TICKS, MAX_REMEMBERED_TICKS
from waybill.contracts.values import Value
from waybill.core.cron import Cron

UNSERVED = "nothing was running that could start it"
LOOK_AGAIN_SECONDS = 60


@dataclass(frozen=True)
class Missed:
    """Ticks in a row that started no run."""

    first: str
    count: int  # MAX_COUNTED_TICKS stands for at least so many
    why: str


@dataclass(frozen=True)
class Schedule:
    name: str
    cron: str
    timezone: str
    plan_hash: str
    inputs: dict[str, Value]
    team_file: str = ""  # of the `waybill up` that serves it; empty on a fleet, or if it needs no team
    next_tick: int | None = None  # None while paused
    passed: int = 0  # no tick up to this time will run, or run again
    paused: bool = False
    problem: str | None = None  # why its last tick started no run
    ran: list[str] = field(default_factory=list)  # the newest ticks that did, newest first
    missed: list[Missed] = field(default_factory=list)  # likewise
    missed_total: int = 0
    look_at: float | None = None  # while its ticks cannot be worked out

    @property
    def due_at(self) -> float | None:
        return self.look_at or self.next_tick

    def run_id(self, tick: str) -> str:
        return f"{self.name}@{tick}"

    def clock(self) -> Cron:
        return Cron(self.cron, self.timezone)


def put(old: Schedule | None, new: Schedule, now: float, *, may_replace: bool) -> Schedule:
    if new.clock().next_after(now) is None:
        raise Refused(f"the cron expression {new.cron!r} names no time in the next 50 years")
    if old is None:
        return _start(new, now)
    terms = ("cron", "timezone", "plan_hash", "inputs", "team_file")
    changes = {term: getattr(new, term) for term in terms if getattr(new, term) != getattr(old, term)}
    if changes and not may_replace:
        other = ", ".join(term.removesuffix("_hash").replace("_", " ") for term in changes)
        raise Conflict(f"schedule {old.name!r} exists and differs ({other}); --replace changes it")
    if old.paused or changes.keys().isdisjoint(("cron", "timezone")):
        return replace(old, **changes, problem=None if changes else old.problem)
    return _start(replace(_stop(old, now), **changes), now)


def pause(schedule: Schedule, now: float) -> Schedule:
    return replace(_stop(schedule, now), paused=True)


def resume(schedule: Schedule, now: float) -> Schedule:
    """Ticks that fell in the pause are neither caught up nor missed."""
    return _start(schedule, now) if schedule.paused else schedule


def skip_overdue(schedule: Schedule, now: float, why: str) -> Schedule:
    """None of the ticks up to now will run."""
    if schedule.look_at or not (missed := overdue(schedule, now)):
        return schedule
    return _start(_miss(schedule, replace(missed, why=why)), now)


def fire(schedule: Schedule, now: float, obstacle: str | None = None) -> tuple[Schedule, str | None]:
    """For one that is due: what it becomes, and the tick to run. Of several that are due, only the newest runs."""
    assert schedule.next_tick is not None
    try:
        clock = schedule.clock()
    except Refused as error:  # such as a time zone that this machine lacks
        return replace(schedule, problem=str(error), look_at=now + LOOK_AGAIN_SECONDS), None
    newest = clock.newest(schedule.next_tick, now)
    tick = clock.name(newest)
    after = _miss(schedule, overdue(schedule, newest - 1))
    after = replace(after, next_tick=clock.next_after(newest), passed=newest, problem=obstacle, look_at=None)
    if obstacle:
        return _miss(after, Missed(tick, 1, obstacle), goes_on=schedule.problem == obstacle), None
    return replace(after, ran=[tick, *after.ran][:MAX_REMEMBERED_TICKS]), tick


def overdue(schedule: Schedule, until: float) -> Missed | None:
    """The ticks up to this time that nobody has seen to."""
    if schedule.next_tick is None or schedule.next_tick > until:
        return None
    clock = schedule.clock()
    due = takewhile(lambda tick: tick <= until, clock.after(schedule.next_tick - 1))
    return Missed(clock.name(schedule.next_tick), sum(1 for _ in islice(due, MAX_COUNTED_TICKS)), UNSERVED)


def _miss(schedule: Schedule, missed: Missed | None, *, goes_on: bool = False) -> Schedule:
    if missed is None:
        return schedule
    total, earlier = schedule.missed_total + missed.count, schedule.missed
    if goes_on and earlier and earlier[0].why == missed.why:
        missed, earlier = replace(earlier[0], count=earlier[0].count + missed.count), earlier[1:]
    return replace(schedule, missed=[missed, *earlier][:MAX_REMEMBERED_TICKS], missed_total=total)


def _start(schedule: Schedule, now: float) -> Schedule:
    return replace(
        schedule, paused=False, problem=None, next_tick=schedule.clock().next_after(max(now, schedule.passed))
    )


def _stop(schedule: Schedule, now: float) -> Schedule:
    missed = None if schedule.look_at else overdue(schedule, now)
    return replace(_miss(schedule, missed), next_tick=None, look_at=None)
