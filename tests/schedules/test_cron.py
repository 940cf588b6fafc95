"""The deciding logic, with time passed in."""

from datetime import datetime

import pytest
from waybill.contracts.errors import Conflict, Refused
from waybill.contracts.limits import MAX_COUNTED_TICKS
from waybill.core import schedules
from waybill.core.schedules import Missed, Schedule

DAY = 86400


def at(text):
    return datetime.fromisoformat(text).timestamp()


def added(cron, now, zone="America/New_York", old=None, plan="p"):
    return schedules.put(old, Schedule("s", cron, zone, plan, {}), now, may_replace=True)


def ticks(cron, start, seconds, zone="America/New_York", *, meddling=False):
    """Looks every five minutes. With `meddling`, the next tick is worked out anew from each of those times."""
    schedule, fired = added(cron, at(start), zone), []
    for now in range(int(at(start)), int(at(start)) + seconds, 300):
        if schedule.due_at <= now:
            schedule, tick = schedules.fire(schedule, now)
            fired.append(tick)
        if meddling:
            schedule = schedules.resume(schedules.pause(schedule, now), now)
    assert not schedule.missed
    return fired


@pytest.mark.parametrize("meddling", [False, True])
@pytest.mark.parametrize("seconds_field", ["", "0 "])
@pytest.mark.parametrize(
    ("cron", "month", "expected"),
    [
        ("30 1 * * *", "03-13", ["03-13T01:30:00-05:00", "03-14T01:30:00-05:00", "03-15T01:30:00-04:00"]),
        ("30 2 * * *", "03-13", ["03-13T02:30:00-05:00", "03-14T03:00:00-04:00", "03-15T02:30:00-04:00"]),
        ("30 1 * * *", "11-06", ["11-06T01:30:00-04:00", "11-07T01:30:00-04:00", "11-08T01:30:00-05:00"]),
        ("30 2 * * *", "11-06", ["11-06T02:30:00-04:00", "11-07T02:30:00-05:00", "11-08T02:30:00-05:00"]),
    ],
)
def test_a_daily_time_runs_once_a_local_day_across_clock_changes(cron, month, expected, seconds_field, meddling):
    fired = ticks(seconds_field + cron, f"2027-{month}T00:00Z", 3 * DAY, meddling=meddling)
    assert fired == [f"2027-{tick}" for tick in expected]


def test_an_hourly_one_follows_the_clock():
    fired = ticks("30 * * * *", "2027-11-07T00:00-04:00", 4 * 3600)
    assert [tick[11:] for tick in fired] == ["00:30:00-04:00", "01:30:00-04:00", "01:30:00-05:00", "02:30:00-05:00"]


def test_a_midnight_that_does_not_exist():
    fired = ticks("0 0 * * *", "2027-09-04T00:00Z", 3 * DAY, "America/Santiago")
    assert [tick[8:16] for tick in fired] == ["04T00:00", "05T01:00", "06T00:00"]


def test_after_an_outage_only_the_newest_tick_runs():
    start = at("2027-01-01T00:10Z")
    schedule, tick = schedules.fire(added("0 * * * *", start, "UTC"), start + DAY)
    assert tick == "2027-01-02T00:00:00Z" and schedule.next_tick == at("2027-01-02T01:00Z")
    assert schedule.missed == [Missed("2027-01-01T01:00:00Z", 23, schedules.UNSERVED)]


def test_a_long_outage_is_not_counted_to_its_end():
    start = at("2027-01-01T00:00Z")
    schedule, tick = schedules.fire(added("* * * * * *", start, "UTC"), start + 3650 * DAY + 0.5)
    assert at(tick) == start + 3650 * DAY and schedule.missed_total == MAX_COUNTED_TICKS


def test_no_change_brings_a_tick_back():
    noon = at("2027-01-01T12:00Z")
    schedule, _ = schedules.fire(added("0 12 * * *", noon - 60, "UTC"), noon)
    earlier = noon - 2
    for changed in (
        added("0 12 * * *", earlier, "UTC", schedule, plan="other"),
        added("0 7 * * *", earlier, "America/New_York", schedule),
        schedules.resume(schedules.pause(schedule, earlier), earlier),
    ):
        assert changed.next_tick == noon + DAY


def test_a_pause_misses_nothing_and_a_change_is_asked_for():
    start = at("2027-01-01T00:10Z")
    schedule = schedules.resume(schedules.pause(added("0 * * * *", start, "UTC"), start), start + DAY)
    assert (schedule.next_tick, schedule.missed) == (at("2027-01-02T01:00Z"), [])
    with pytest.raises(Conflict, match=r"differs \(cron, plan\); --replace"):
        schedules.put(schedule, Schedule("s", "1 * * * *", "UTC", "other", {}), start, may_replace=False)


@pytest.mark.parametrize(
    ("cron", "zone", "cause"),
    [
        ("61 * * * *", "UTC", "Bad minute"),
        ("@daily", "UTC", "write MINUTE HOUR"),
        ("0 0 30 2 *", "UTC", "Bad day-of-month"),
        ("0 0 */31 2 1#5", "UTC", "names no time"),
        ("0 0 * * *", "new york", "did you mean 'America/New_York'"),
        ("0 0 * * *", "Europe/Berln", "did you mean 'Europe/Berlin'"),
        ("0 0 * * *", "America", "no time zone"),
        ("0 0 * * *", "../UTC", "no time zone"),
        ("0 0 * * *", "", "no time zone"),
        ("0 0 * * *", "localtime", "no time zone"),
    ],
)
def test_wrong_times(cron, zone, cause):
    with pytest.raises(Refused, match=cause):
        added(cron, at("2027-01-01T00:00Z"), zone)
