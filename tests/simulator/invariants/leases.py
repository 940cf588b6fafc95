"""A worker that can be heard keeps its work, and one that cannot loses it in time."""

from collections import Counter

from waybill.worker.protocol import MAX_GAP_SECONDS

from tests.simulator.invariants.attempts import Attempts
from tests.simulator.invariants.base import Checker, Violation
from tests.simulator.worker import TICK_SECONDS, Worker

GRACE_SECONDS = 2


class PaidWork(Checker):
    """Outages, lost messages and sleep never take an attempt away, stop it or use it up."""

    def __init__(self, world):
        super().__init__(world)
        self._silent_until = {}  # by worker
        self._waited = Counter()  # by epoch: for answers that an outage held up
        self._called_at = {}
        self._sleeps = []

    def on_crash(self, process):
        self._silent_until[process.name] = float("inf")

    on_freeze = on_cut = on_crash

    def on_thaw(self, process):
        if process.active and not getattr(process, "cut_off", False):
            self._silent_until[process.name] = self.world.clock.awake

    on_reconnect = on_thaw

    def on_fault(self, name, about):
        if name == "machine sleeps":
            self._sleeps.append(self.world.clock.awake)

    def on_receipt(self, task, receipt):
        if receipt["kind"] == "timed_out":
            self._demand_overrun(self.world.checkers[Attempts].executions[receipt["owner_epoch"]])
        elif receipt["kind"] == "lease_expired":
            grant = self.world.checkers[Attempts].grants[receipt["owner_epoch"]]
            if self._silent_until.get(grant.worker, -1) < grant.at:
                raise Violation("outages cost no attempt", f"{task} lost its lease, but {grant.worker} is well")

    def on_called(self, execution, call):
        self._called_at[execution.epoch] = self.world.clock.awake

    def on_answered(self, execution, call, answer):
        waited = self.world.clock.awake - self._called_at.pop(execution.epoch)
        if waited > self.world.lease_seconds / 5 + TICK_SECONDS and execution.worker.name not in self._silent_until:
            self._waited[execution.epoch] += waited

    def _demand_overrun(self, execution):
        worked = self.world.clock.awake - execution.started_at - self._waited[execution.epoch]
        unnoticed = MAX_GAP_SECONDS * sum(at >= execution.started_at for at in self._sleeps)
        if worked + unnoticed < execution.timeout_seconds - 1e-6:
            raise Violation("outages cost no attempt", f"{execution} timed out after working {worked:.2f} s")

    def on_ended(self, execution):
        if execution.ending == "timeout":
            self._demand_overrun(execution)
        elif execution.ending == "stopped" and not execution.worker.protocol.roster.closed:
            open_epoch = self.world.checkers[Attempts].open.get(execution.task_id)
            if open_epoch == execution.epoch:
                raise Violation("outages cost no attempt", f"{execution} was stopped while its attempt was open")


class Takeover(Checker):
    """While the servers are healthy, a silent worker's step moves on within the lease and two seconds."""

    def __init__(self, world):
        super().__init__(world)
        self._silent_since = {}
        self._healthy_since = 0.0

    def on_crash(self, process):
        if not isinstance(process, Worker):
            self._healthy_since = self.world.clock.awake
        elif process.network is self.world.network:  # an embedded one's steps wait for adoption
            self._silent_since.setdefault(process.name, self.world.clock.awake)

    on_freeze = on_cut = on_crash

    def on_thaw(self, process):
        if not isinstance(process, Worker):
            self._healthy_since = self.world.clock.awake
        elif process.active and not process.cut_off:
            self._silent_since.pop(process.name, None)

    on_reconnect = on_joined = on_thaw

    def on_fault(self, name, about):
        if name in ("machine sleeps", "heartbeat is late or lost", "database is back", "unsure of commit"):
            self._healthy_since = self.world.clock.awake

    def on_swept(self, orchestrator):
        world, attempts = self.world, self.world.checkers[Attempts]
        if not (world.network.broker_up and world.network.leases_up):
            self._healthy_since = world.clock.awake
        for epoch in attempts.open.values() if self._silent_since else ():
            grant = attempts.grants[epoch]
            since = max(self._silent_since.get(grant.worker, world.clock.awake), grant.at, self._healthy_since)
            if world.clock.awake - since > world.lease_seconds + GRACE_SECONDS:
                raise Violation("a lost worker's step moves on", f"{grant}, silent since {since:.2f}")
