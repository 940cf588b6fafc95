"""The real worker protocol, with a host that does as `Worker` does."""

from contextlib import suppress

from waybill.contracts import topology
from waybill.contracts.envelope import FromWorker, Request
from waybill.contracts.errors import Unavailable
from waybill.contracts.wire import Opened, bundle, unpack
from waybill.core.watch import BEATS_PER_LEASE
from waybill.worker.protocol import MAX_GAP_SECONDS, WorkerProtocol

from tests.simulator.clock import Process
from tests.simulator.execution import Execution
from tests.simulator.network import PROJECT, Message

TICK_SECONDS = MAX_GAP_SECONDS / 2
KILL_SECONDS = 0.005


class Worker(Process):
    def __init__(self, world, network, name, only=None):
        """A worker of `only` one agent has that agent's login."""
        super().__init__(world, network, f"{only}.{name}" if only else name)
        self.only = only
        self.cut_off = False  # from the broker and the lease store alike
        self.clock, self.time_of_day = world.clock.monotonic, world.clock.time
        self.protocol = WorkerProtocol(PROJECT, self.name, world.lease_seconds, self)
        self.running = {}  # executions, by attempt
        self.awaiting = {}  # executions, by the message id of their call
        self._speaker = topology.Speaker(PROJECT, only) if only else topology.Speaker()
        self._address = topology.worker_queue(PROJECT, self.name)
        self._outgoing = {}
        self._is_ticking = False
        network.workers[self._address] = self
        self.serve(world.team)
        self.later(0, self._beat)

    def serve(self, team):
        for agent, spec in team.agents.items():
            if self.only in (None, agent):
                self.protocol.roster.add(agent, spec)
        self.later(0, self.network.flow)

    def crash(self):
        super().crash()
        del self.network.workers[self._address]
        for execution in self.running.values():
            execution.kill("died")

    def cut(self):
        self.cut_off = True
        self.world.emit("cut", self)

    def reconnect(self):
        self.cut_off = False
        self.world.emit("reconnect", self)
        self.later(0, self.network.flow)

    def has_room(self, agent):
        roster = self.protocol.roster
        return self.active and not self.cut_off and agent in roster.specs and roster.free(agent) > 0

    def on_mail(self, agent, message):
        match unpack(message.body):
            case [Opened(Request(owner_epoch=None) as request, _)] if request.recipient == agent:
                self._receive(request)
                return True
        return False

    def on_direct(self, message):
        for item in unpack(message.body):
            if isinstance(item, Opened) and not isinstance(item.envelope, FromWorker):
                self._receive(item.envelope)

    def _receive(self, order):
        self.world.emit("order", self, order)
        self.protocol.receive(order)
        if not self._is_ticking:
            self._is_ticking = True
            self.later(TICK_SECONDS, self._tick)

    def _tick(self):
        self.protocol.tick()
        self._is_ticking = bool(self.protocol.attempts)
        if self._is_ticking:
            self.later(TICK_SECONDS, self._tick)

    def _beat(self):
        self.later(self.protocol.lease_seconds / BEATS_PER_LEASE, self._beat)
        if not self.cut_off:
            beat = self.protocol.heartbeat()
            self._post(topology.HEARTBEATS, beat.model_dump_json(exclude_defaults=True).encode())
            self.network.beat(self.protocol.heartbeat(), 3 * self.protocol.lease_seconds)

    def _post(self, address, body):
        if not self.cut_off:
            with suppress(Unavailable):
                self.network.post(Message(address, body, self._speaker))

    def send(self, payload):
        if not self._outgoing:
            self.later(0, self._send_all)
        self._outgoing[payload] = None

    def _send_all(self):
        payloads, self._outgoing = self._outgoing, {}
        for body in bundle(payloads):
            self._post(topology.REPORTS, body)

    def start(self, attempt):
        self.running[attempt] = Execution(self, attempt)
        self.later(attempt.announce_at - attempt.awake_at_start + 0.001, self.protocol.tick)

    def stop(self, attempt):
        self.running[attempt].kill(attempt.stop_reason[0])
        self.later(KILL_SECONDS, self.finish, attempt, None)

    def finish(self, attempt, outcome):
        del self.running[attempt]
        self.protocol.finish(attempt, outcome)

    def answer(self, message_id, answer):
        if execution := self.awaiting.pop(message_id, None):
            self.later(0, execution.resume, answer)

    def slot_freed(self, agent):
        self.later(0, self.network.flow)
