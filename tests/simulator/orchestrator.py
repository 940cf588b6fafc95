"""The real writer, sweep, watch, hearing and intake, in a shell that does as `Desk` and `Relay` do."""

from contextlib import nullcontext, suppress

from waybill.broker.base import Delivery
from waybill.contracts import topology
from waybill.contracts.errors import StepError, Unavailable, WaybillError
from waybill.core.events import Computed, Due
from waybill.core.watch import BEATS_PER_LEASE, Watch
from waybill.ledger import Ledger
from waybill.orchestrator.hearing import Hearing
from waybill.orchestrator.intake import sort_dead, sort_reports
from waybill.orchestrator.service import MAX_SWEEP_SECONDS
from waybill.orchestrator.sweep import Sweep
from waybill.orchestrator.writer import Writer

from tests.simulator.clock import Process, finish
from tests.simulator.network import PROJECT, Message

CRASH_POINTS = ("before commit", "before publish", "before ack")
UNSURE = "unsure of commit"  # no crash: the commit happens, and the connection breaks before it says so
RETRY_SECONDS = 0.4
COMPUTE_SECONDS = 0.02


class Orchestrator(Process):
    def __init__(self, world, network, name, driver="", team=None):
        super().__init__(world, network, name)
        self.driver = driver
        self.team = team
        self.writer = self.new_writer(name)
        self.fails_at = None  # where its next commit goes wrong
        self.batch_seconds = 0.001
        watch = Watch(world.lease_seconds)
        self._sweep = Sweep(self.writer, watch, network.depth)
        self._hearing = Hearing(network, network, world.lease_seconds, watch.hear)
        self._unacknowledged = []
        self._computing = set()
        self._confirmed = {}
        if driver is not None:
            network.orchestrators.append(self)
            self.later(0, self._do_chores)
            self.later(0, network.flow)

    def new_writer(self, name):
        ledger, lease = Ledger(self.world.database, PROJECT), self.world.lease_seconds
        return Writer(ledger, name=name, lease_seconds=lease, driver=self.driver, team=self.team)

    def crash(self):
        self.network.orchestrators.remove(self)
        super().crash()
        self.network.reports.extendleft(reversed(self._unacknowledged))
        self.world.clock.later(0, self.network.flow)

    def hear(self, message):
        finish(self._hearing.on_delivery(Delivery(message.body, message.speaker, message.address)))

    def take(self, message):
        if not self._unacknowledged:
            self.later(self.batch_seconds, self._commit_reports)
        self._unacknowledged.append(message)

    def _commit_reports(self):
        try:
            self.commit([item for message in self._unacknowledged for _, item in self._sort(message)])
            self._unacknowledged = []
        except Unavailable:
            self.later(RETRY_SECONDS, self._commit_reports)

    def _sort(self, message):
        delivery, now = Delivery(message.body, message.speaker, message.address), self.world.clock.time()
        if message.address == topology.REPORTS:
            return sort_reports(delivery, now)
        return [sort_dead(delivery._replace(death="rejected"), now)]

    def commit(self, items):
        """After Unavailable, the commit may or may not have happened."""
        world = self.world
        if not world.database.up:
            self.writer.last_turn = None
            raise Unavailable("the database is away")
        point, self.fails_at = self.fails_at, None
        world.emit("deciding", self, items)
        with world.database.rolling_back() if point == "before commit" else nullcontext():
            commit = finish(self.writer.commit(items, world.clock.time()))
        if point != "before commit":
            world.committed(self, items, commit)
        if point in (None, "before ack"):
            self._follow_up(commit)
        if point is None:
            return commit
        world.emit("fault", f"orchestrator fails {point}" if point != UNSURE else point, self)
        self.writer.last_turn = None
        if point != UNSURE:
            self.crash()
        raise Unavailable(f"{self.name} failed {point}")

    def _follow_up(self, commit):
        self._publish(commit.parcels, commit.in_outbox)
        if self.driver is None:
            return
        for computation in commit.computations:
            if computation[:2] not in self._computing:
                self._computing.add(computation[:2])
                self.later(COMPUTE_SECONDS, self._compute, computation)
        now = self.world.clock.time()
        for task, step in commit.changes.steps.items():
            if step.wake_at is not None and step.wake_at < now + self.world.lease_seconds / 4:
                self.later(max(0.0, step.wake_at - now) + 0.002, self._try, Due(task))

    def _publish(self, parcels, in_outbox):
        with suppress(Unavailable):
            for parcel in parcels:
                if parcel.id not in self._confirmed:
                    self.network.post(Message(parcel.address, parcel.message))
                    if in_outbox:
                        self._confirmed[parcel.id] = None

    def _compute(self, computation):
        try:
            result = computation.work(self.world.artifacts)
        except WaybillError as error:
            result = StepError(str(error))
        self._try(Computed(computation.task_id, computation.label, result))
        self._computing.discard(computation[:2])

    def _try(self, event):
        with suppress(Unavailable):
            self.commit([event])

    def _do_chores(self):
        clock = self.world.clock
        # As seldom as the watch allows, since most of a simulation's time goes here.
        self.later(min(self.world.lease_seconds / BEATS_PER_LEASE, MAX_SWEEP_SECONDS), self._do_chores)
        finish(self._hearing.probe_broker())
        finish(self._hearing.read_leases([PROJECT]))
        with suppress(Unavailable):
            if self._confirmed:
                finish(self.writer.ledger.upkeep.forget_sent(list(self._confirmed)))
                self._confirmed.clear()
            channels = min(self._hearing.channels, 2 if self.network.broker_up else 1)
            findings = finish(self._sweep.run(clock.time(), clock.monotonic(), channels))
            self._publish(findings.unsent, True)
            if findings.events:
                self.commit(findings.events)
            self.world.emit("swept", self)
