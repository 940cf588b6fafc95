"""Finds lost workers and lost requests. Silence counts only while it is observed, by the observer's own clock."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from waybill.contracts.heartbeat import Heartbeat
from waybill.contracts.limits import PERSON_TIMEOUT_SECONDS
from waybill.contracts.receipt import State
from waybill.core.events import Event, Overdue, Stray

SWEEPS_PER_LEASE = 20
BEATS_PER_LEASE = 5
LEASES_WITH_ONE_CHANNEL = 3
UNREADABLE_SECONDS = 3600.0  # a worker whose every report is a dead letter cannot keep a step for ever


class Claim(NamedTuple):
    """A step that is in a mailbox or with an owner."""

    task_id: str
    agent: str
    state: str
    dispatch: int
    owner: str | None  # None while it is in the mailbox
    timeout_seconds: float


@dataclass(slots=True)
class _Observed:
    silent: float = 0.0  # since a heartbeat listed it
    unclaimed: float = 0.0  # since it was last sent
    unserved: float = 0.0
    running: float = 0.0
    unanswered: float = 0.0  # waiting for an answer, with nothing amiss


class Watch:
    def __init__(self, lease_seconds: float) -> None:
        self.lease_seconds = lease_seconds
        self.workers: dict[str, Heartbeat] = {}  # the latest from each, for as long as it could still be repeated
        self._silent_workers: dict[str, float] = {}
        self._news: dict[str, Heartbeat] = {}
        self._observed: dict[int, _Observed] = {}
        self._last_sweep: float | None = None

    def hear(self, heartbeat: Heartbeat) -> None:
        known = self.workers.get(heartbeat.worker)
        if known is None or heartbeat.count > known.count:
            self.workers[heartbeat.worker] = self._news[heartbeat.worker] = heartbeat
            self._silent_workers[heartbeat.worker] = 0.0

    def live_workers(self) -> list[Heartbeat]:
        return [beat for name, beat in self.workers.items() if self._silent_workers[name] < self.lease_seconds]

    def sweep(self, clock: float, claims: Sequence[Claim], channels: int) -> list[Event]:
        """`channels` is how many of the broker and the lease store can be heard now."""
        gap = clock - self._last_sweep if self._last_sweep is not None else 0.0
        self._last_sweep = clock
        elapsed = min(gap, self.lease_seconds / BEATS_PER_LEASE)
        start_again = channels == 0 or gap > self.lease_seconds
        silence = elapsed if channels == 2 else elapsed / LEASES_WITH_ONE_CHANNEL
        news, self._news = self._news, {}
        self._age_workers(silence, news)
        served = {agent for beat in self.live_workers() for agent in beat.agents}

        events: list[Event] = []
        earlier, self._observed = self._observed, {}
        for claim in claims:
            is_new = claim.dispatch not in earlier
            seen = self._observed[claim.dispatch] = _Observed() if is_new else earlier[claim.dispatch]
            if is_new:
                continue
            seen.unclaimed += elapsed
            if claim.owner is None:
                seen.unserved = 0.0 if claim.agent in served else seen.unserved + elapsed
                if seen.unserved > PERSON_TIMEOUT_SECONDS:
                    events.append(Overdue(claim.task_id, claim.dispatch, "unserved"))
                continue
            beat = self.workers.get(claim.owner)
            held = beat.attempts.get(claim.dispatch) if beat else None
            # A request granted ahead may not have arrived. While its worker is heard it is sent again, at no cost.
            is_heard = claim.owner in news and (held or claim.state == State.REQUESTED)
            seen.silent = 0.0 if start_again or is_heard else seen.silent + silence
            seen.running += elapsed if held and held.running and seen.silent < self.lease_seconds / 2 else 0.0
            seen.unanswered = seen.unanswered + elapsed if held and not held.running and channels == 2 else 0.0
            is_overrun = (
                seen.running > 1.5 * claim.timeout_seconds + 2 * self.lease_seconds
            )  # its worker should be first
            if seen.silent >= self.lease_seconds:
                events.append(Overdue(claim.task_id, claim.dispatch, "lost"))
            elif is_overrun or seen.unanswered > claim.timeout_seconds + UNREADABLE_SECONDS:
                events.append(Overdue(claim.task_id, claim.dispatch, "timed_out"))
            elif claim.state == State.REQUESTED and self._is_due_again(claim):
                events.append(self._send_again(claim))
        events += [
            Stray(held.task_id, dispatch, held.agent, worker)
            for worker, beat in news.items()
            for dispatch, held in beat.attempts.items()
            if dispatch not in self._observed
        ]
        return events

    def doubtful_mailboxes(self, claims: Sequence[Claim]) -> list[str]:
        """The agents that have had a request unclaimed for a while."""
        return sorted({claim.agent for claim in claims if claim.owner is None and self._is_due_again(claim)})

    def lost_requests(self, claims: Sequence[Claim], depths: Mapping[str, int]) -> list[Event]:
        """A mailbox with fewer messages than unclaimed requests has lost some. As it drains, they become the oldest."""
        accepted = {dispatch for beat in self.live_workers() for dispatch in beat.attempts}
        mailed: defaultdict[str, list[Claim]] = defaultdict(list)
        for claim in sorted(claims, key=lambda claim: claim.dispatch):
            if claim.owner is None and claim.agent in depths and claim.dispatch not in accepted:
                mailed[claim.agent].append(claim)
        return [
            self._send_again(claim)
            for agent, waiting in mailed.items()
            for claim in waiting[: max(0, len(waiting) - depths[agent])]
            if self._is_due_again(claim)
        ]

    def _is_due_again(self, claim: Claim) -> bool:
        return self._observed[claim.dispatch].unclaimed >= self.lease_seconds / BEATS_PER_LEASE

    def _send_again(self, claim: Claim) -> Overdue:
        self._observed[claim.dispatch].unclaimed = 0.0
        return Overdue(claim.task_id, claim.dispatch, "unclaimed")

    def _age_workers(self, silence: float, news: Mapping[str, Heartbeat]) -> None:
        for worker in [worker for worker in self.workers if worker not in news]:
            self._silent_workers[worker] += silence
            if self._silent_workers[worker] > 4 * self.lease_seconds:  # the lease store has dropped it by now
                del self.workers[worker], self._silent_workers[worker]
