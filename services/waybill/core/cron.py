"""When a cron expression ticks. Times are whole seconds since the epoch."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo

from waybill.contracts.errors import Refused, nearest
from waybill.core.encoding import shorten

_FORMAT = "write MINUTE HOUR DAY MONTH WEEKDAY, as in '30 2 * * *'; a sixth field, for the second, goes first"


class Cron:
    """A time of day ticks once on each local day. With a `*` in the minute or hour, it follows the clock."""

    def __init__(self, expression: str, timezone: str) -> None:
        from cronsim import CronSim, CronSimError

        self._expression, self._zone = expression, _zone(timezone)
        try:
            CronSim(expression, datetime.fromtimestamp(0, UTC))
        except CronSimError as error:
            raise Refused(f"the cron expression {shorten(expression, 80)!r} is wrong: {error}; {_FORMAT}") from None
        self._is_time_of_day = not any(field.startswith("*") for field in expression.split()[-5:-3])

    def after(self, time: float) -> Iterator[int]:
        """Each is later than the one before."""
        from cronsim import CronSim

        latest = int(time)
        start = datetime.fromtimestamp(latest, self._zone)
        # cronsim has a rule for times of day, but not for six fields, so it is given the bare wall clock.
        for found in CronSim(self._expression, start.replace(tzinfo=None) if self._is_time_of_day else start):
            tick = self._first_reached(found) if self._is_time_of_day else int(found.timestamp())
            if tick > latest:  # from within a repeated hour, the first 01:30 is already past
                yield (latest := tick)

    def next_after(self, time: float) -> int | None:
        return next(self.after(time), None)

    def newest(self, first: int, now: float) -> int:
        """Of the ticks from `first` to `now`, however many those are."""
        seconds = range(first, int(now) + 1)
        return seconds[bisect_right(seconds, now, key=lambda second: self.next_after(second) or now + 1)]

    def name(self, tick: int) -> str:
        return datetime.fromtimestamp(tick, self._zone).isoformat().replace("+00:00", "Z")

    def _first_reached(self, wall: datetime) -> int:
        """For a time that the clock jumps over, the end of the jump."""
        while True:
            tick = int(wall.replace(tzinfo=self._zone, fold=0).timestamp())
            if datetime.fromtimestamp(tick, self._zone).replace(tzinfo=None) == wall:
                return tick
            wall = wall.replace(second=0) + timedelta(minutes=1)


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo, available_timezones

    try:
        if name != "localtime":  # which differs between orchestrators
            return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        pass
    known = available_timezones() - {"localtime"}
    alike = sorted(zone for zone in known if f"/{zone}".lower().endswith(f"/{name}".lower().replace(" ", "_")))
    hint = f"; did you mean {alike[0]!r}?" if alike else nearest(name, known)
    hint = hint if hint.endswith("?") else "; name one like UTC or America/New_York"
    raise Refused(f"there is no time zone {shorten(name, 80)!r}{hint}")
