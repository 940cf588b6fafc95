"""One look at a project: what is due, lost or left unsent."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from waybill.contracts import topology
from waybill.contracts.errors import Unavailable
from waybill.core.events import Backlogged, Due, Event, Overdue
from waybill.core.watch import BEATS_PER_LEASE, Watch
from waybill.ledger.transaction import Parcel
from waybill.ledger.upkeep import Survey
from waybill.orchestrator.ticks import Tick
from waybill.orchestrator.writer import Writer


class Findings(NamedTuple):
    events: list[Event | Tick]
    unsent: list[Parcel]


class Sweep:
    def __init__(self, writer: Writer, watch: Watch, depth: Callable[[str], Awaitable[int]]) -> None:
        self._writer = writer
        self._watch = watch
        self._depth = depth
        self._survey: Survey | None = None
        self._team_file = "" if writer.driver == "" else None  # whose schedules it fires

    def serve_schedules(self, team_file: str) -> None:
        """An embedded process fires none unless told to."""
        self._team_file, self._survey = team_file, None

    async def run(self, now: float, clock: float, channels: int) -> Findings:
        """`now` is the time of day, and `clock` never steps. The events should be committed at once, or not at all."""
        ledger, driver, watch = self._writer.ledger, self._writer.driver or "", self._watch
        earlier, team_file = self._survey, self._team_file
        survey = await ledger.upkeep.survey(driver, earlier, team_file)
        overdue = now - watch.lease_seconds / BEATS_PER_LEASE
        unsent = await ledger.upkeep.unsent(driver, overdue) if survey.has_outbox else []

        events = watch.sweep(clock, survey.claims, channels)
        events += [Due(task) for at, task in survey.timers if at <= now]
        has_new_team = earlier is None or earlier.head.team_version != survey.head.team_version
        if has_new_team or self._writer.missed_turns or survey.head.last_turn != self._writer.last_turn:
            events += [Backlogged(line) for line in await ledger.upkeep.backlogged_lines()]
            self._writer.missed_turns = False
        if has_new_team:
            events += [Overdue(claim.task_id, claim.dispatch, "team_changed") for claim in survey.claims]
        depths: dict[str, int] = {}
        on_their_way = {parcel.address for parcel in unsent}
        with suppress(Unavailable):
            for agent in watch.doubtful_mailboxes(survey.claims):
                # Asking also declares a deleted mailbox, without which its parcels would stay on their way for ever.
                depth = await self._depth(mailbox := topology.mailbox(ledger.project, agent))
                if mailbox not in on_their_way:
                    depths[agent] = depth
        events += watch.lost_requests(survey.claims, depths)
        self._survey = survey if team_file == self._team_file else None
        ticks = [Tick(name, team_file or "") for at, name in survey.ticks if at <= now]
        return Findings([*events, *ticks], unsent)
