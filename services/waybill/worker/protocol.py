"""A worker's side of the protocol. It touches no socket or process: a host does that, and tells it the time."""

import heapq
from itertools import count
from typing import Any, Protocol

from waybill.agents.base import HandedOff, Outcome, Succeeded, Unsuccessful
from waybill.contracts import envelope as kinds
from waybill.contracts.calls import Call, CallAnswer, Reserve
from waybill.contracts.envelope import SCHEMA_VERSION, CallResult, FailureReason, Grant, Order, Request, Revoke
from waybill.contracts.heartbeat import Heartbeat, Held
from waybill.contracts.limits import MAX_SPARE_TICKETS, MAX_USAGE
from waybill.contracts.wire import seal
from waybill.core.watch import BEATS_PER_LEASE
from waybill.worker.attempt import Attempt, Unanswered
from waybill.worker.roster import Roster

# A slot is refilled by ticket for this long, and then returns to the mailbox, where older requests wait.
TICKET_SECONDS = 1.0
# Longer steps lose little by the mailbox, which shares them out among workers.
SPARE_SECONDS = 0.05
# An attempt that ends sooner than this sends one report, which carries its start.
ANNOUNCE_SECONDS = 0.05
# And this for each other attempt, up to a second: quick steps take turns on a few runners.
TURN_SECONDS = 0.002
# The host ticks far more often than this, so a longer gap means that the machine slept.
MAX_GAP_SECONDS = 0.5


class Host(Protocol):
    def clock(self) -> float:
        """Seconds that never step."""

    def time_of_day(self) -> float: ...

    def send(self, payload: bytes) -> None:
        """To the orchestrator. It may be lost."""

    def start(self, attempt: Attempt) -> None:
        """Run it, and later call `finish`."""

    def stop(self, attempt: Attempt) -> None:
        """Kill it, and later call `finish`."""

    def answer(self, message_id: str, answer: CallAnswer) -> None: ...

    def slot_freed(self, agent: str) -> None: ...


class WorkerProtocol:
    def __init__(self, project: str, worker_id: str, lease_seconds: float, host: Host) -> None:
        self.project = project
        self.id = worker_id
        self.lease_seconds = lease_seconds
        self.roster = Roster()
        self.attempts: dict[int, Attempt] = {}  # by dispatch number
        self._host = host
        self._tickets: dict[str, Attempt] = {}  # by the id of the report that offers the slot
        self._agenda: list[tuple[float, int]] = []
        self._numbers = count(1)
        self._interrupted = False
        self._awake = 0.0
        self._last_clock = host.clock()

    def receive(self, order: Order) -> None:
        attempt = self.attempts.get(order.dispatch)
        if isinstance(order, Request):
            self._on_request(order, attempt)
        elif attempt is None or attempt.request.task_id != order.task_id:
            return
        elif isinstance(order, Revoke):
            attempt.unwanted = bool(order.unwanted)
            self._on_revoke(attempt)
        elif (asked := attempt.unanswered.pop(order.causation_id or "", None)) is None:
            return  # so a repeated grant starts nothing
        elif isinstance(order, Grant):
            self._start(attempt, order.owner_epoch, order.timeout_seconds)
        elif isinstance(order, CallResult):
            self._on_result(attempt, order, asked)
        else:
            self._tickets.pop(order.causation_id or "", None)
            self._forget(attempt)

    def _on_request(self, request: Request, known: Attempt | None) -> None:
        if known is not None:
            if known.phase == "running" and request.owner_epoch is not None:
                self._announce(known)  # the orchestrator has not heard of its start
            return
        agent, now = request.recipient, self._now()
        self.lease_seconds = min(self.lease_seconds, request.body.lease_seconds)
        offered_by = self._tickets.get(request.causation_id or "")
        if offered_by and request.dispatch in offered_by.filled:
            return  # a repeat, which must not use another of the report's tickets
        has_ticket = offered_by is not None and not self.roster.closed
        has_room = self.roster.free(agent) > 0 if request.owner_epoch is None else has_ticket
        others = (other.request for other in self.attempts.values() if other.phase != "reporting")
        objection = self.roster.objection(request, others) if has_room else kinds.RejectBody(reason="busy")
        if objection:
            self._send(request, kinds.Reject, "step.reject", body=objection)
        elif offered_by and request.owner_epoch is not None:
            self.roster.used[agent] += 1
            attempt = self.attempts[request.dispatch] = Attempt(request, offered_by.slot_taken_at)
            attempt.accepted_at = self._host.time_of_day()
            self._start(attempt, request.owner_epoch, request.body.timeout_seconds)
        else:
            self.roster.used[agent] += 1
            attempt = self.attempts[request.dispatch] = Attempt(request, now)
            self._ask(attempt, kinds.Accept, "step.accept", input_hash=request.input_hash)
        if offered_by:
            self._use_ticket(offered_by, request)

    def _use_ticket(self, offered_by: Attempt, request: Request) -> None:
        if offered_by.slots == 1:  # so its report is settled
            del self._tickets[request.causation_id or ""]
            self._forget(offered_by)
        else:
            offered_by.filled |= {request.dispatch}
            self._release(offered_by, 1)

    def _start(self, attempt: Attempt, epoch: int, timeout_seconds: float) -> None:
        now = self._now()
        attempt.phase, attempt.epoch, attempt.started_at = "running", epoch, self._host.time_of_day()
        attempt.repeat_at, attempt.repeats = None, 0
        attempt.announce_at = now + min(ANNOUNCE_SECONDS + TURN_SECONDS * (len(self.attempts) - 1), 1)
        attempt.deadline = now + timeout_seconds
        attempt.timeout_seconds, attempt.awake_at_start = timeout_seconds, now
        attempt.allowance = attempt.request.body.allowance or {}
        if self._interrupted:
            self.finish(attempt, Unsuccessful("stopped", "its worker was shutting down"))
        else:
            self._plan(attempt)
            self._host.start(attempt)

    def _on_revoke(self, attempt: Attempt) -> None:
        attempt.revoked = True
        if attempt.phase == "accepting":
            self._forget(attempt)
        else:
            self._stop(attempt, "stopped", "the attempt was revoked")

    def _stop(self, attempt: Attempt, reason: FailureReason, error: str) -> None:
        if attempt.phase == "running" and attempt.stop_reason is None:
            attempt.stop_reason, attempt.deadline = (reason, error), None
            self._host.stop(attempt)

    def call(self, attempt: Attempt, call: Call) -> str:
        """The host is given the answer under the id that this returns."""
        attempt.calls += 1
        attempt.announce_at = None
        body = kinds.CallBody(number=attempt.calls, call=call, **self._progress(attempt))
        return self._ask(attempt, kinds.CallRequest, "call.request", body=body, owner_epoch=attempt.epoch)

    def spend(self, attempt: Attempt, usage: dict[str, float]) -> None:
        """What is spent cannot be refused, so an attempt may still finish. It is stopped if it spends again."""
        for unit, amount in usage.items():
            attempt.usage[unit] = min(attempt.usage.get(unit, 0) + amount, MAX_USAGE)
        over = [
            unit for unit, limit in attempt.allowance.items() if unit in usage and attempt.usage[unit] > limit + 1e-9
        ]
        if over and attempt.is_overdrawn:
            self._stop(attempt, "exhausted", f"it spent past its budget of {', '.join(over)}")
        elif over and attempt.phase == "running" and attempt.extension not in attempt.unanswered:
            attempt.extension = self.call(attempt, Reserve())

    def stop_clock(self, attempt: Attempt, seconds: float) -> None:
        """Its timeout does not count the next `seconds`, or until this is called again."""
        now = self._now()
        if attempt.stopped_until is not None and attempt.deadline is not None:
            attempt.deadline += now - attempt.stopped_at
        attempt.stopped_at, attempt.stopped_until = now, now + seconds if seconds > 0 else None
        self._plan(attempt)

    def _on_result(self, attempt: Attempt, result: CallResult, asked: Unanswered) -> None:
        if attempt.stopped_until is not None:
            self.stop_clock(attempt, attempt.stopped_until - attempt.stopped_at)
        elif attempt.repeats and attempt.deadline is not None:  # there was an outage
            attempt.deadline += self._now() - asked.asked_at
        if not attempt.unanswered:
            attempt.repeat_at, attempt.repeats = None, 0
        attempt.allowance = result.body.allowance or attempt.allowance
        attempt.is_overdrawn |= result.causation_id == attempt.extension and result.body.outcome == "refused"
        self._time_out_if_due(attempt)
        self._plan(attempt)
        if attempt.stop_reason is None:
            self._host.answer(result.causation_id or "", result.body)

    def finish(self, attempt: Attempt, outcome: Outcome | None) -> None:
        """Its processes have stopped working. The outcome is None if `stop` cut it short."""
        if outcome is None:
            outcome = Unsuccessful(*attempt.stop_reason or ("stopped", "its worker was shutting down"))
        ticket = self._keep_slots(attempt)
        attempt.phase, attempt.announce_at, attempt.repeat_at, attempt.repeats = "reporting", None, None, 0
        attempt.unanswered.clear()
        slept = self._host.time_of_day() - attempt.started_at - (self._awake - attempt.awake_at_start)
        ending = {"ticket": ticket, "slept_seconds": slept if slept > 1 else None, **self._progress(attempt)}
        if attempt.slots > 1:
            ending["spare_tickets"] = attempt.slots - 1
        if attempt.records:
            ending["records"] = attempt.records
        if not isinstance(outcome, Unsuccessful) and outcome.change:
            ending["change"] = outcome.change
        kind: type[kinds.FromOwner]
        body: kinds.Ending
        if isinstance(outcome, Succeeded):
            kind, name = kinds.Done, "step.done"
            body = kinds.DoneBody(output=outcome.output, files=outcome.files, summary=outcome.summary, **ending)
        elif isinstance(outcome, HandedOff):
            kind, name = kinds.Handoff, "step.handoff"
            body = kinds.HandoffBody(agent=outcome.agent, input=outcome.input, **ending)
        else:
            kind, name = kinds.Failed, "step.failed"
            body = kinds.FailedBody(
                reason=outcome.reason, error=outcome.error, retry_after_seconds=outcome.retry_after_seconds, **ending
            )
        message_id = self._ask(attempt, kind, name, body=body, owner_epoch=attempt.epoch)
        if ticket:
            self._tickets[message_id] = attempt
        else:
            self._release(attempt, attempt.slots)

    def _keep_slots(self, attempt: Attempt) -> bool:
        """Whether its report offers a ticket. While very quick steps crowd in, it takes spare slots to offer too."""
        roster, agent, now = self.roster, attempt.agent, self._now()
        if (spare := roster.spare(agent)) >= 0:
            attempt.slot_taken_at = attempt.awake_at_start
        is_quick = now - attempt.slot_taken_at < TICKET_SECONDS
        if not is_quick or attempt.revoked or roster.closed or not roster.may_refill(agent):
            return False
        if spare > 0 and attempt.slots == 1 and now - attempt.awake_at_start < SPARE_SECONDS:
            more = min(spare, roster.used[agent] - 1, MAX_SPARE_TICKETS)
            attempt.slots += more
            roster.used[agent] += more
        return True

    def tick(self) -> None:
        now = self._now()
        while self._agenda and self._agenda[0][0] <= now:
            at, dispatch = heapq.heappop(self._agenda)
            attempt = self.attempts.get(dispatch)
            if attempt is None or attempt.planned_at != at:
                continue
            attempt.planned_at = None
            if attempt.announce_at is not None and attempt.announce_at <= now:
                self._announce(attempt)
            if attempt.repeat_at is not None and attempt.repeat_at <= now:
                attempt.repeats += 1
                attempt.repeat_at = now + self._patience(attempt)
                for asked in attempt.unanswered.values():
                    self._host.send(asked.payload)
            if attempt.stopped_until is not None and attempt.stopped_until <= now and not attempt.unanswered:
                self.stop_clock(attempt, 0)
            if attempt.is_counting:
                self._time_out_if_due(attempt)
            self._plan(attempt)
        if len(self._agenda) > 1_000 + 4 * len(self.attempts):  # deadlines of attempts long settled
            self._agenda = sorted(entry for entry in self._agenda if entry[1] in self.attempts)

    def heartbeat(self) -> Heartbeat:
        held = {
            dispatch: Held(
                task_id=it.request.task_id,
                agent=it.agent,
                running=it.is_counting,
                progress=it.progress,
                output=it.output,
            )
            for dispatch, it in self.attempts.items()
            if not it.revoked
        }
        agents = {agent: list(revisions) for agent, revisions in self.roster.served()}
        count = next(self._numbers)
        return Heartbeat(project=self.project, worker=self.id, count=count, agents=agents, attempts=held)

    def drain(self) -> None:
        """Take nothing new."""
        self.roster.closed = True

    def interrupt(self) -> None:
        """Drain, and hand back what is running."""
        self.drain()
        self._interrupted = True
        for attempt in list(self.attempts.values()):
            self._stop(attempt, "stopped", "its worker was shut down")

    def hand_back(self, attempt: Attempt, why: str) -> None:
        """If it is running, it ends at no cost in attempts."""
        self._stop(attempt, "stopped", why)

    def _time_out_if_due(self, attempt: Attempt) -> None:
        if attempt.deadline is not None and attempt.deadline <= self._now():
            last = f"; its last output: {attempt.output}" if attempt.output else ""
            self._stop(attempt, "timeout", f"timed out after {attempt.timeout_seconds:.4g} s{last}")

    def _announce(self, attempt: Attempt) -> None:
        attempt.announce_at = None
        body = kinds.Progress(**self._progress(attempt))
        self._send(attempt.request, kinds.Started, "step.started", body=body, owner_epoch=attempt.epoch)

    def _progress(self, attempt: Attempt) -> dict[str, Any]:
        return {"started_at": attempt.started_at, "accepted_at": attempt.accepted_at, "usage": attempt.usage}

    def _ask(self, attempt: Attempt, kind: type[kinds.FromWorker], name: str, **fields: Any) -> str:
        """Send it now and, with the same id and payload, until it is answered."""
        message_id, payload = self._send(attempt.request, kind, name, **fields)
        attempt.unanswered[message_id] = Unanswered(payload, self._awake)
        if attempt.repeat_at is None:
            attempt.repeat_at = self._now() + self._patience(attempt)
        self._plan(attempt)
        return message_id

    def _patience(self, attempt: Attempt) -> float:
        return self.lease_seconds / BEATS_PER_LEASE * min(1 + attempt.repeats / 2, 2.5)

    def _send(self, request: Request, kind: type[kinds.FromWorker], name: str, **fields: Any) -> tuple[str, bytes]:
        message_id = f"{self.id}.{next(self._numbers)}"
        header = {
            "schema_version": SCHEMA_VERSION,
            "kind": name,
            "message_id": message_id,
            "project": self.project,
            "task_id": request.task_id,
            "run_id": request.run_id,
            "step_id": request.step_id,
            "dispatch": request.dispatch,
            "correlation_id": request.correlation_id,
            "causation_id": request.message_id,
            "sender": request.recipient,
            "recipient": request.sender,
            "reply_to": self.id,
            "traceparent": request.traceparent,
        }
        payload = seal(kind(**header, **fields))
        self._host.send(payload)
        return message_id, payload

    def _plan(self, attempt: Attempt) -> None:
        at = attempt.due_at
        if at is not None and (attempt.planned_at is None or at < attempt.planned_at):
            attempt.planned_at = at
            heapq.heappush(self._agenda, (at, attempt.request.dispatch))

    def _forget(self, attempt: Attempt) -> None:
        del self.attempts[attempt.request.dispatch]
        self._release(attempt, attempt.slots)

    def _release(self, attempt: Attempt, slots: int) -> None:
        attempt.slots -= slots
        self.roster.used[attempt.agent] -= slots
        if self.roster.free(attempt.agent) > 0:
            self._host.slot_freed(attempt.agent)

    def _now(self) -> float:
        """Waking time."""
        clock = self._host.clock()
        self._awake += min(clock - self._last_clock, MAX_GAP_SECONDS)
        self._last_clock = clock
        return self._awake
