"""One broker and one lease store: a fleet's, or those inside an embedded process."""

from collections import defaultdict, deque
from typing import NamedTuple

from pydantic_core import from_json, to_json
from waybill.contracts import topology
from waybill.contracts.errors import Unavailable
from waybill.contracts.topology import Speaker

PROJECT = "sim"
LATENCY_SECONDS = 0.002
FLEET_LOGIN = Speaker()


class Message(NamedTuple):
    address: str
    body: bytes
    speaker: Speaker | None = FLEET_LOGIN

    @property
    def envelopes(self):
        data = from_json(self.body)
        return data if isinstance(data, list) else [data]

    @property
    def envelope(self):
        (only,) = self.envelopes
        return only

    def altered(self, **fields):
        return self._replace(body=to_json(self.envelope | fields))


class Trap(list):
    """Collects the envelopes of some kinds, each as a message of its own, in place of their delivery."""

    def __init__(self, world, kinds, step):
        self._world = world
        self._kinds = kinds
        self._step = step

    def __enter__(self):
        self._world.traps.append(self)
        return self

    def __exit__(self, *_):
        self._world.traps = [trap for trap in self._world.traps if trap is not self]

    def sift(self, message):
        """What is left of the message, if anything."""
        passing, envelopes = [], message.envelopes
        for envelope in envelopes:
            if envelope["kind"] in self._kinds and self._step in (None, envelope["step_id"]):
                self.append(message._replace(body=to_json(envelope)))
            else:
                passing.append(envelope)
        if len(passing) == len(envelopes):
            return message
        return message._replace(body=to_json(passing)) if passing else None


class Network:
    def __init__(self, world):
        self.world = world
        self.broker_up = True
        self.leases_up = True
        self.orchestrators = []
        self.workers = {}  # by the address of each one's own queue
        self.mailboxes = defaultdict(deque)
        self.reports = deque()  # dead letters too
        self.beats = {}

    def post(self, message):
        if not self.broker_up:
            raise Unavailable("the broker is away")
        if message.address != topology.HEARTBEATS:
            self.world.emit("posted", self, message)
        if message := self._past_traps(message):
            for delay in self.world.delays(message):
                self.world.clock.later(delay, self._land, message)

    def _land(self, message):
        if message := self._past_traps(message):  # a trap also takes what was on its way when it was set
            self.arrive(message)

    def _past_traps(self, message):
        for trap in self.world.traps if message.address != topology.HEARTBEATS else ():
            message = message and trap.sift(message)
        return message

    def arrive(self, message):
        """Durable queues keep a message through an outage; the others lose it."""
        address = message.address
        if address == topology.HEARTBEATS:
            for orchestrator in self.orchestrators if self.broker_up else ():
                orchestrator.do(orchestrator.hear, message)
        elif ".worker." in address:
            if self.broker_up and (worker := self.workers.get(address)) and not worker.cut_off:
                worker.do(worker.on_direct, message)
        else:
            (self.reports if address == topology.REPORTS else self.mailboxes[address]).append(message)
            self.flow()

    def flow(self):
        """Hands what is queued to whoever can take it."""
        if not self.broker_up:
            return
        choose = self.world.choose
        while self.reports and (readers := [each for each in self.orchestrators if each.active]):
            choose(readers).take(self.reports.popleft())
        for address, queue in self.mailboxes.items():
            agent = address.rpartition(".")[2]
            while queue and (takers := [each for each in self.workers.values() if each.has_room(agent)]):
                if not choose(takers).on_mail(agent, message := queue.popleft()):
                    self.reports.append(message)
                    self.world.clock.later(0, self.flow)

    async def publish(self, address, body):
        self.post(Message(address, body))

    async def depth(self, mailbox):
        if not self.broker_up:
            raise Unavailable("the broker is away")
        return len(self.mailboxes.get(mailbox, ()))

    def consuming(self, address):
        return self.broker_up

    def beat(self, heartbeat, keep_seconds):
        if self.leases_up:
            self.beats[heartbeat.worker] = heartbeat, self.world.clock.time() + keep_seconds

    async def read(self, project):
        if not self.leases_up:
            raise Unavailable("the lease store is away")
        now = self.world.clock.time()
        return [heartbeat for heartbeat, until in self.beats.values() if until > now]
