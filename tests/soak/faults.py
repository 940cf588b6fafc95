"""Real faults, one after another, each with the time that the fleet took to get over it."""

import time
from collections import defaultdict
from contextlib import contextmanager

from waybill.contracts.topology import REPORTS, mailbox

from tests.fleet import until
from tests.fleet.outsider import await_queue
from tests.soak import plans

ORCHESTRATORS, WORKERS = 2, 4
TAKEOVERS = ("kill_worker", "freeze_worker")  # these must take no longer than the lease and 2 s

# How often each comes. Restarting RabbitMQ takes as long as several of the others.
WEIGHTS = {
    "kill_worker": 6,
    "freeze_worker": 5,
    "cut_connections": 5,
    "kill_one_orchestrator": 3,
    "wipe_redis": 3,
    "delete_mailbox": 3,
    "duplicate_and_reorder": 3,
    "black_hole": 3,
    "drain_worker": 2,
    "drain_orchestrator": 2,
    "freeze_one_orchestrator": 2,
    "kill_all_orchestrators": 2,
    "kill_worker_in_an_outage": 2,
    "freeze_all_orchestrators": 1,
    "delete_reports_queue": 1,
    "stop_redis": 1,
    "restart_postgresql": 1,
    "kill_postgresql": 1,
    "restart_rabbitmq": 1,
    "kill_rabbitmq": 1,
    "memory_alarm": 1,
}


def deal(count, random):
    """Each kind comes once before any comes again, and then in proportion to its weight."""
    deck = [kind for turn in range(max(WEIGHTS.values())) for kind in WEIGHTS if WEIGHTS[kind] > turn]
    kinds = [deck[place % len(deck)] for place in range(count)]
    random.shuffle(kinds)
    return kinds


class Faults:
    """Each method does its harm, and returns the seconds to recovery.

    For a lost worker, that is from the signal to the next start of a step that it held. Otherwise it is how long a new
    run of two steps takes, from when the server or network is back, or from the loss of an orchestrator.
    """

    def __init__(self, fleet, servers, workload, random):
        self.recoveries = defaultdict(list)
        self._fleet = fleet
        self._postgres, self._rabbitmq, self._redis = servers
        self._workload = workload
        self._random = random

    def restore(self):
        """Also what starts the fleet."""
        self._fleet.scale(orchestrators=ORCHESTRATORS, workers=WORKERS, proxied=True)

    def inflict(self, kind):
        assert (len(self._fleet.orchestrators), len(self._fleet.workers)) == (ORCHESTRATORS, WORKERS), "a process died"
        self.recoveries[kind].append(getattr(self, kind)())
        self.restore()
        time.sleep(self._random.uniform(0, 0.3))
        return self.recoveries[kind][-1]

    def _linger(self):
        """Sometimes for less than a lease, and sometimes for more."""
        time.sleep(self._random.uniform(0.1, 1.3) * self._fleet.lease_seconds)

    def _probe(self):
        began, api = time.monotonic(), self._fleet.api
        run = self._workload.submit(plans.probe(), api)
        until(lambda: api.call("wait", run_id=run, seconds=1)["state"] != "RUNNING", f"the probe {run} to end")
        return time.monotonic() - began

    def _takeover(self, harm):
        facts, run = self._fleet.facts, self._workload.submit(plans.held(), self._fleet.api)
        first = facts.await_starts(run)
        began = time.time()
        harm(self._fleet.services[first.worker])
        facts.open_gate(run)
        return facts.await_starts(run, 2).at - began

    def _replace(self, service):
        service.kill()
        (self._fleet.start_orchestrator if service.url else self._fleet.start_worker)(proxied=True)
        service.discard()

    def _drain(self, service):
        service.terminate()
        (self._fleet.start_orchestrator if service.url else self._fleet.start_worker)(proxied=True)
        seconds = self._probe()
        assert service.wait() == 0, f"{service.name} did not end in good order"
        service.discard()
        return seconds

    def kill_worker(self):
        return self._takeover(self._replace)

    def freeze_worker(self):
        seconds = self._takeover(lambda worker: worker.freeze(agents_too=self._random.random() < 0.5))
        for worker in self._fleet.workers:
            worker.thaw()
        return seconds

    def kill_worker_in_an_outage(self):
        def harm(worker):
            with self._random.choice([self._no_redis, self._no_postgresql, self._noise, self._no_orchestrator])():
                self._replace(worker)
                self._linger()

        return self._takeover(harm)

    def drain_worker(self):
        return self._drain(self._random.choice(self._fleet.workers))

    def drain_orchestrator(self):
        return self._drain(self._random.choice(self._fleet.orchestrators))

    def kill_one_orchestrator(self):
        self._replace(self._random.choice(self._fleet.orchestrators))
        return self._probe()

    def kill_all_orchestrators(self):
        for orchestrator in self._fleet.orchestrators:
            self._replace(orchestrator)
        return self._probe()

    def freeze_one_orchestrator(self):
        victim = self._random.choice(self._fleet.orchestrators)
        victim.freeze()
        seconds = self._probe()
        self._linger()
        victim.thaw()
        return seconds

    def freeze_all_orchestrators(self):
        return self._after(self._no_orchestrator())

    def restart_rabbitmq(self):
        return self._after(_down(self._rabbitmq, self._rabbitmq.stop))

    def kill_rabbitmq(self):
        return self._after(_down(self._rabbitmq, self._rabbitmq.kill))

    def memory_alarm(self):
        self._rabbitmq.set_memory_alarm(True)
        self._linger()
        self._rabbitmq.set_memory_alarm(False)
        return self._probe()

    def delete_mailbox(self):
        return self._delete(mailbox("default", self._random.choice(["add", "add", "judge"])))

    def delete_reports_queue(self):
        return self._delete(REPORTS)

    def _delete(self, queue):
        await_queue(self._fleet.urls["broker"], queue)
        self._rabbitmq.delete_queue(self._fleet.urls["broker"], queue)
        return self._probe()

    def restart_postgresql(self):
        return self._after(self._no_postgresql())

    def kill_postgresql(self):
        return self._after(_down(self._postgres, self._postgres.kill))

    def stop_redis(self):
        return self._after(self._no_redis())

    def wipe_redis(self):
        self._redis.wipe()
        return self._probe()

    def cut_connections(self):
        for link in self._some_links():
            link.cut()
        return self._probe()

    def black_hole(self):
        links = self._some_links()
        for link in links:
            link.stall(True)
        self._linger()
        for link in links:
            if self._random.random() < 0.5:
                link.cut()
            link.stall(False)
        return self._probe()

    def duplicate_and_reorder(self):
        return self._after(self._noise())

    def _after(self, outage):
        with outage:
            self._linger()
        return self._probe()

    def _some_links(self):
        services = self._random.sample([*self._fleet.orchestrators, *self._fleet.workers], self._random.randint(1, 6))
        return [link for service in services for link in service.links.values()]

    def _no_redis(self):
        return _down(self._redis, self._redis.kill)

    def _no_postgresql(self):
        return _down(self._postgres, self._postgres.stop)

    @contextmanager
    def _no_orchestrator(self):
        for orchestrator in self._fleet.orchestrators:
            orchestrator.freeze()
        yield
        for orchestrator in self._fleet.orchestrators:
            orchestrator.thaw()

    @contextmanager
    def _noise(self):
        (self._fleet.folder / "noise").touch()
        yield
        (self._fleet.folder / "noise").unlink()


@contextmanager
def _down(server, end):
    end()
    yield
    server.start()
