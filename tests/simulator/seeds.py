"""One seed: a random fleet, plans and storm; then the storm ends, and every run must."""

from collections import Counter
from contextlib import suppress
from random import Random
from typing import NamedTuple

from waybill.contracts.errors import Conflict, Unavailable

from tests.simulator.coverage import Coverage
from tests.simulator.invariants.caches import ColdCache
from tests.simulator.oracle import Compensations, Oracle
from tests.simulator.person import Person
from tests.simulator.plans import AGENTS, CAPABILITY, JUDGE, Author
from tests.simulator.scripts import Cast
from tests.simulator.storm import Storm
from tests.simulator.trace import Trace
from tests.simulator.world import World

STORM_SECONDS = 15


class Failure(NamedTuple):
    seed: int
    invariant: str
    message: str

    def __str__(self):
        return f"seed {self.seed}: {self.message}\n  replay: python -m tests.simulator --seed {self.seed}"


def simulate(seed, write=None):
    """Returns the coverage counts, or raises. `write` takes each line of the trace."""
    random, cast = Random(seed), Cast()
    size = 8 if random.random() < 0.01 else random.choice((1, 2, 2, 2, 3))
    embedded = random.random() < 0.12
    pages = {name: random.randint(1, 3) for name in ("PAGE_STEPS", "MAILBOX_WINDOW", "BACKLOG_PAGE")}
    agents = {
        name: (cast.work, {"concurrency": random.choice((1, 2, 4)), "capabilities": [CAPABILITY]}) for name in AGENTS
    }
    with World(
        agents | {JUDGE: cast.judge},
        workers=0,
        orchestrators=0,
        lease_seconds=10 if random.random() < 0.02 else 2.5,
        limits=pages if random.random() < 0.3 else {},
        seed=random.getrandbits(64),
    ) as world:
        if write:
            world.observe(Trace(world, write), first=True)
            write(f"seed {seed}: lease {world.lease_seconds} s, limits {world.limits or 'as shipped'}")
        coverage = world.observe(Coverage())
        oracle = world.observe(Oracle(world, world.observe(Person(world, cast))))
        world.observe(Compensations(world))
        if random.random() < 0.05:
            world.observe(ColdCache(world))
        storm = world.observe(Storm(world, oracle, embedded=embedded, strikes=random.randint(0, 2 + size)))
        _start_processes(world, embedded)
        author = Author(random, cast, size)
        for number in range(random.choice((1, 1, 1, 1, 1, 2, 2, 3))):
            _start_run(storm, oracle, f"r{number}", author.steps(random.randint(1, size + 1)))

        def all_ended():
            return len(world.outcomes) == len(oracle.plans) and all(world.outcomes.values())

        world.until(lambda: world.clock.awake > STORM_SECONDS or all_ended())
        storm.heal()
        world.until(all_ended)
        world.check()
    return coverage.counts


def _start_processes(world, embedded):
    if embedded:
        for _ in range(world.choose([1, 2])):
            world.add_embedded()
        return
    for _ in range(world.choose([1, 1, 1, 2, 2, 3])):
        world.add_orchestrator().batch_seconds = world.choose([0.001, 0.001, 0.02])
    for only in world.choose([[None], [None], [None] * 2, [None] * 2, [None] * 3, [None, "a"], [*AGENTS, JUDGE]]):
        world.add_worker(only)


def _start_run(storm, oracle, run_id, steps):
    world = storm.world
    oracle.plans[run_id] = steps
    world.emit("planned", run_id, steps)
    for step in steps:
        if step.options.get("repeatable") is False:
            world.emit("unsafe", f"{run_id}/{step.id}")

    def submit():
        if not (active := [each for each in world.orchestrators if each.active]):
            raise Unavailable("no orchestrator answers")
        world.submit([step.as_step() for step in steps], run_id, through=world.choose(active))
        if world.random.random() < 0.12:
            world.clock.later(world.choose([0.001, 0.01, 0.1, 0.5, 3]), storm.insist, cancel)

    def cancel():
        oracle.cancelled.add(run_id)
        with suppress(Conflict):
            world.cancel(run_id)

    world.clock.later(world.choose([0, 0, 0.1, 0.6]), storm.insist, submit)


def simulate_many(seeds):
    """The failures, and the coverage of the rest."""
    failures, counts = [], Counter()
    for seed in seeds:
        try:
            counts.update(simulate(seed))
        except Exception as error:
            invariant = getattr(error, "invariant", "nothing raises")
            failures.append(Failure(seed, invariant, f"{type(error).__name__}: {error}"[:600]))
    return failures, counts
