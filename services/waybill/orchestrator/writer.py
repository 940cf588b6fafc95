"""Turns a batch of events into one commit. It keeps a cache of state, which only its own commits leave valid."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import count
from typing import NamedTuple

from pydantic_core import to_json

from waybill.broker.addresses import is_transient
from waybill.contracts.envelope import Order, Report
from waybill.contracts.errors import Refused, Unavailable
from waybill.contracts.receipt import RunState
from waybill.contracts.team import Team
from waybill.contracts.topology import REPORTS, Speaker
from waybill.contracts.wire import bundle, seal
from waybill.core.engine import decide
from waybill.core.events import Event, Received
from waybill.core.notes import Notes
from waybill.core.slice import Slice
from waybill.core.turn import Changes, Computation, Turn
from waybill.ledger import Ledger
from waybill.ledger.database import Row, Table
from waybill.ledger.dead_letters import DEAD_LETTERS, DeadLetter
from waybill.ledger.grants import GRANTS
from waybill.ledger.presuming import Mistaken
from waybill.ledger.rows import INBOX, OUTBOX
from waybill.ledger.teams import read_team
from waybill.ledger.transaction import Head, Parcel, Transaction
from waybill.logs import log, logs_envelopes
from waybill.orchestrator import ticks
from waybill.orchestrator.permits import Permits
from waybill.orchestrator.telling import tell_of_trouble
from waybill.orchestrator.tracing import Tracing
from waybill.orchestrator.webhook import WEBHOOK
from waybill.telemetry.envelopes import log_envelope

MAX_CACHE_BYTES = 24 * 1024**2
MAX_CACHED_PLANS = 64
# After so many commits with no other writer and no repeated report, it presumes the same of the next. A mistake costs
# it the cache.
CALM_TURNS = 8


class Incoming(NamedTuple):
    """A report from the broker, which the inbox has not seen yet."""

    report: Report
    payload: bytes
    speaker: Speaker

    @property
    def inbox_id(self) -> str:
        """Each agent has its own ids, so that none can use up another's."""
        return f"{self.report.message_id} {self.report.sender}"


Item = Event | Incoming | DeadLetter | ticks.Tick


@dataclass
class Commit:
    changes: Changes  # its runs and steps are the cache's own, which the next turn may have changed already
    run_states: dict[str, RunState]
    timers: dict[str, float]  # by task id
    computations: list[Computation]
    parcels: list[Parcel]
    in_outbox: bool  # but for those to one worker, which its repeats and heartbeats bring again from current state
    refusals: dict[int, Refused] = field(default_factory=dict)  # by place in the batch
    notes: Notes | None = None


class Writer:
    def __init__(
        self, ledger: Ledger, *, name: str, lease_seconds: float, driver: str | None, team: Team | None
    ) -> None:
        """`name` is unique to this process. With no `team`, a driver uses the one that the ledger holds."""
        self.ledger = ledger
        self.driver = driver
        self.last_turn: str | None = None
        self.missed_turns = False  # others have committed since a sweep last looked at the backlogs
        self.permits: Permits | None = None  # on a fleet, where workers share no disk with it
        self.is_service = False
        self.tracing: Tracing | None = None
        self._logs_envelopes = logs_envelopes()
        self._name = name
        self._lease_seconds = lease_seconds
        self.team = team
        self._team_version = None if team is not None or driver is None else -1
        self._turns = count(1)
        self._state = Slice(ledger.project, driver)
        self._cache_bytes = 0
        self._head = Head()  # after its last commit
        self._calm_turns = 0
        self._has_server = ledger.database.dialect == "postgres"
        self._deciding = asyncio.Lock()
        self._writing = asyncio.Lock()

    @property
    def overlap(self) -> int:
        """How many commits are worth having under way: it can decide one while a server writes the one before."""
        return 2 if self._has_server and self._calm_turns >= CALM_TURNS else 1

    async def commit(self, items: Sequence[Item], now: float) -> Commit:
        if self._calm_turns >= CALM_TURNS:
            try:
                return await self._commit(items, now, presumes=True)
            except Unavailable:
                raise
            except Mistaken:
                pass
            except Exception as error:  # it may come of what was presumed
                log().warning("a commit is tried again under the lock", cause=repr(error))
        return await self._commit(items, now, presumes=False)

    async def _commit(self, items: Sequence[Item], now: float, *, presumes: bool) -> Commit:
        """The next may be decided before this is written. It then presumes this one's head, and so fails with it."""
        with ExitStack() as deciding:
            await self._deciding.acquire()
            deciding.callback(self._deciding.release)
            last_turn, self.last_turn = self.last_turn, None
            presumed = self._head if presumes and last_turn else None
            try:
                async with self.ledger.turn(self._writing, presumed) as locked:
                    await self._refresh(locked, last_turn)
                    turn = Turn(self._state, self.team, now, f"{self._name}.{next(self._turns)}", self._lease_seconds)
                    commit, letters = await self._decide(locked, turn, items)
                    self._head, self._cache_bytes = locked.head, self._cache_bytes + locked.bytes_moved
                    self.last_turn = None if turn.spoils_cache else locked.head.last_turn
                    deciding.close()
                    await locked.write()
            except BaseException:
                self.last_turn = None  # the cache is ahead of the ledger
                raise
        self._log(items, turn, letters)
        return commit

    async def _decide(self, locked: Transaction, turn: Turn, items: Sequence[Item]) -> tuple[Commit, list[DeadLetter]]:
        if self.is_service or self.tracing:
            turn.notes = Notes(is_traced=self.tracing is not None)
        events, arrivals, letters, clashes = await self._admit(locked, items, turn.now)
        refusals = await self._apply(locked, turn, events)
        for place, refusal in refusals.items():
            if isinstance(item := items[place], Incoming):
                arrivals.pop(place, None)  # so that it can be retried
                letters.append(dead_letter(item, str(refusal), turn.now))

        if self.permits:
            await self._fail_unproven(self.permits, locked, turn)
            await self.permits.sign(locked, turn)
        spans = self.tracing.follow(turn, turn.notes) if self.tracing and turn.notes else []
        parcels = _pack(turn.name, turn.mail)
        grants = self.permits.grants(turn, parcels) if self.permits else []
        parcels += [Parcel(f"{turn.name}.n{at}", WEBHOOK, to_json(each)) for at, each in enumerate(turn.notices)]
        parcels += spans
        in_outbox = bool(turn.changes.receipts)
        kept = [each for each in parcels if in_outbox and not is_transient(each.address)]
        others: dict[Table, list[Row]] = {
            INBOX: list(arrivals.values()),
            OUTBOX: [(each.id, self.driver or "", turn.now, each.address, each.message) for each in kept],
            GRANTS: grants,
            DEAD_LETTERS: [letter.as_row() for letter in letters],
        }
        locked.stage(turn.name, self._state.counter, turn.changes, others)
        if turn.notes:
            turn.notes.repeats = sum(isinstance(event, Received) and event.repeat for event in events.values())
            turn.notes.dead_letters = len(letters)
        states = {run_id: run.state for run_id, run in turn.changes.runs.items()}
        timers = {task: step.wake_at for task, step in turn.changes.steps.items() if step.wake_at is not None}
        refusals |= clashes
        return Commit(
            turn.changes, states, timers, turn.computations, parcels, in_outbox, refusals, turn.notes
        ), letters

    async def _apply(self, locked: Transaction, turn: Turn, events: dict[int, Event]) -> dict[int, Refused]:
        """The refusals, by the events' keys."""
        places, refused = list(events), dict[int, Refused]()
        for needs in decide(turn, list(events.values()), refused):
            if needs:
                await locked.load(self._state, needs)
            elif self._has_server:  # so that the commit before is written and published meanwhile
                await asyncio.sleep(0)
        return {places[at]: refusal for at, refusal in refused.items()}

    def _log(self, items: Sequence[Item], turn: Turn, letters: list[DeadLetter]) -> None:
        if self._logs_envelopes:
            for item in items:
                if isinstance(item, Incoming):
                    log_envelope("received", item.report)
            for _, order in turn.mail:
                log_envelope("sent", order)
        if self.is_service and turn.notes:
            tell_of_trouble(self.ledger.project, turn.changes, turn.notes, letters)

    async def _fail_unproven(self, permits: Permits, locked: Transaction, turn: Turn) -> None:
        """A failure may let other steps go, whose requests are looked at in turn."""
        first = 0
        while events := await permits.unproven(locked, turn, first):
            first = len(turn.mail)
            await self._apply(locked, turn, dict(enumerate(events)))

    async def _refresh(self, locked: Transaction, last_turn: str | None) -> None:
        head = locked.head
        self.missed_turns |= head.last_turn != last_turn
        self._calm_turns = self._calm_turns + 1 if head.last_turn == last_turn else 0
        if head.last_turn != last_turn or self._cache_bytes > MAX_CACHE_BYTES:
            graphs = self._state.graphs if len(self._state.graphs) <= MAX_CACHED_PLANS else {}
            self._state = Slice(self.ledger.project, self.driver, head.counter, graphs=graphs)
            self._cache_bytes = 0
        if self._team_version not in (None, head.team_version):
            self._team_version, self.team = await read_team(locked.session, self.ledger.project)

    async def _admit(
        self, locked: Transaction, items: Sequence[Item], now: float
    ) -> tuple[dict[int, Event], dict[int, Row], list[DeadLetter], dict[int, Refused]]:
        """The events by their place in the batch, the new inbox rows, the dead letters, and the reports refused."""
        seen = await locked.seen([item.inbox_id for item in items if isinstance(item, Incoming)])
        if seen:
            self._calm_turns = 0
        events: dict[int, Event] = {}
        arrivals: dict[int, Row] = {}
        letters: list[DeadLetter] = []
        clashes: dict[int, Refused] = {}
        for place, item in enumerate(items):
            if isinstance(item, DeadLetter):
                letters.append(item)
            elif isinstance(item, ticks.Tick):
                if submit := await ticks.take(locked, self._state, self.team or Team(), item, now):
                    events[place] = submit
            elif not isinstance(item, Incoming):
                events[place] = item
            elif not item.speaker.speaks_for(item.report.project, item.report.sender):
                events[place] = Received(item.report, item.speaker)  # to be refused, without using up the id
            else:
                message_id, digest = item.inbox_id, blake2b(item.payload, digest_size=16).hexdigest()
                repeat = message_id in seen
                if seen.setdefault(message_id, digest) != digest:
                    clashes[place] = Refused(f"message id {item.report.message_id} came before with another payload")
                    letters.append(dead_letter(item, str(clashes[place]), now))
                    continue
                if not repeat:
                    arrivals[place] = (message_id, digest, now)
                if self.permits:
                    events[place] = await self.permits.vet(locked, item.report, item.payload, item.speaker, repeat)
                else:
                    events[place] = Received(item.report, item.speaker, repeat)
        return events, arrivals, letters, clashes


def dead_letter(item: Incoming, reason: str, now: float) -> DeadLetter:
    return DeadLetter(now, REPORTS, item.speaker.agent or item.report.sender, reason, item.speaker, item.payload)


def _pack(turn_name: str, mail: list[tuple[str, Order]]) -> list[Parcel]:
    """Requests for a shared mailbox go singly; all that is for one worker goes together."""
    messages: list[tuple[str, bytes]] = []
    direct: defaultdict[str, list[bytes]] = defaultdict(list)
    for address, envelope in mail:
        if envelope.kind == "step.request" and envelope.owner_epoch is None:
            messages.append((address, seal(envelope)))
        else:
            direct[address].append(seal(envelope))
    bundles = [(address, message) for address, payloads in direct.items() for message in bundle(payloads)]
    return [Parcel(f"{turn_name}.{place}", *each) for place, each in enumerate(bundles + messages)]
