"""Strikes while work is under way, replaces the processes that die, and in the end heals everything."""

from contextlib import suppress

from waybill.contracts.errors import Conflict, Unavailable
from waybill.contracts.topology import REPORTS, Speaker
from waybill.orchestrator.writer import Incoming

from tests.simulator import faults
from tests.simulator.network import PROJECT
from tests.simulator.sketches import AGENTS
from tests.simulator.weather import Weather
from tests.simulator.worker import Worker


class NoTarget(Exception):
    pass


class Storm:
    def __init__(self, world, oracle, *, embedded, strikes):
        self.world = world
        self.kinds = world.random.sample(faults.ANYWHERE if embedded else faults.IN_A_FLEET, world.choose([1, 2, 3, 6]))
        self.posted, self.admitted = [], []
        self.forges_next = False
        self._oracle = oracle
        self._embedded = embedded
        self._strikes = strikes
        self._chance = world.choose([0.1, 0.25, 0.5])
        self._mends = {}  # by fault, so that none overlaps itself
        self._weather = Weather(world)
        world.delays = self._weather.delays

    def heal(self):
        self._strikes, self.kinds = 0, []
        self._weather.calm()
        for kind in list(self._mends):
            self._mend(kind)

    def insist(self, action, *arguments):
        """As a client does, until a server answers."""
        try:
            action(*arguments)
        except Unavailable:
            self.world.clock.later(0.4, self.insist, action, *arguments)

    def on_commit(self, orchestrator, items, commit):
        reports = (item for at, item in enumerate(items) if isinstance(item, Incoming) and at not in commit.refusals)
        self.admitted += [(orchestrator.network, item) for item in reports]
        self._maybe_strike()

    def on_receipt(self, task, receipt):
        if self._embedded and receipt["kind"] == "reopened":  # its driver may have died since it ended
            self.world.clock.later(0.1, self.insist, self._adopt_orphans)

    def on_called(self, execution, call):
        self._maybe_strike()

    def on_started(self, execution):
        self._maybe_strike()

    def on_posted(self, network, message):
        self.posted.append((network, message))
        if self.forges_next and message.address == REPORTS:
            self.forges_next = False
            self.world.clock.later(0.0015, network.arrive, message._replace(speaker=Speaker(PROJECT, "intruder")))

    def _maybe_strike(self):
        world = self.world
        if self._strikes and world.random.random() < self._chance:
            self._strikes -= 1
            world.clock.later(world.choose([0, 0.003, 0.03, 0.25]), self._strike, world.choose(self.kinds))

    def _strike(self, kind):
        if kind in self._mends or kind not in self.kinds:
            return
        with suppress(NoTarget, Unavailable):
            mend = kind(self)
            self.world.emit("fault", kind.__name__.replace("_", " "), "")
            if mend:
                self._mends[kind] = mend
                leases = self.world.choose([0.1, 0.5, 1.3, 1.3, 4]) * self.world.random.uniform(0.8, 1.2)
                self.world.clock.later(leases * self.world.lease_seconds, self._mend, kind)

    def _mend(self, kind):
        if mend := self._mends.pop(kind, None):
            self.world.emit("mended", kind.__name__.replace("_", " "))
            self.insist(mend)

    def victim(self):
        workers = [each for each in self.world.workers if each.active and not each.cut_off]
        return self._one_of([each for each in workers if each.protocol.attempts] or workers)

    def orchestrator(self):
        return self._one_of([each for each in self.world.orchestrators if each.active])

    def _one_of(self, processes):
        if not processes:
            raise NoTarget
        return self.world.choose(processes)

    def change_agent(self, agent=None, **settings):
        world = self.world
        world.change_agent(agent := agent or world.choose(AGENTS), **settings)
        self._oracle.team_changed = True
        for worker in world.workers:
            worker.later(world.choose([0, 0.3, 2]), lambda worker=worker: worker.serve(world.team))
        return agent

    def on_crash(self, process):
        world, delay = self.world, self.world.choose([0.01, 0.3, 1.5])
        if self._embedded:
            world.crash_embedded(process)
            if isinstance(process, Worker):
                world.clock.later(delay, self._resume)
        elif isinstance(process, Worker):
            world.clock.later(delay, world.add_worker, process.only)
        else:
            world.clock.later(delay, world.add_orchestrator)

    def _resume(self):
        self.world.add_embedded()
        self.insist(self._adopt_orphans)

    def _adopt_orphans(self):
        world = self.world
        alive = [each for each in world.orchestrators if each.alive]
        for run_id, outcome in list(world.outcomes.items()):
            if alive and not outcome and world.run(run_id).driver not in [each.driver for each in alive]:
                with suppress(Conflict):
                    world.adopt(world.choose(alive), run_id)
