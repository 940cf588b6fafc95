"""One seed: a random fleet, plans and storm; then the storm ends, and every run must."""

from collections import Counter
from contextlib import suppress
from random import Random
from typing import NamedTuple

from waybill.contracts.errors import Conflict, Unavailable

from tests.simulator import feature_traits as features
from tests.simulator.cast import Cast
from tests.simulator.coverage import Coverage
from tests.simulator.faults import sleep_machine, stop_database
from tests.simulator.invariants.budgets import Budgets
from tests.simulator.invariants.caches import ColdCache
from tests.simulator.invariants.compensations import Compensations
from tests.simulator.invariants.holds import Holds, Priorities
from tests.simulator.invariants.people import Approvals, Rounds, Waits
from tests.simulator.invariants.tree import Tree
from tests.simulator.invariants.versions import Versions
from tests.simulator.oracle import Oracle
from tests.simulator.person import Person
from tests.simulator.plans import Author
from tests.simulator.replanner import Replanner
from tests.simulator.sketches import AGENTS, CAPABILITY, DOERS, JUDGE, RISKY
from tests.simulator.storm import Storm
from tests.simulator.timetable import Timetable
from tests.simulator.trace import Trace
from tests.simulator.world import World

STORM_SECONDS = 15
SIZES = {1: 85, 2: 13, 3: 1.85, 8: 0.15}  # about the steps of a plan, with how many seeds in a hundred have that
REPLANNED_SHARE = 0.13


class Failure(NamedTuple):
    seed: int
    invariant: str
    message: str

    def __str__(self):
        return f"seed {self.seed}: {self.message}\n  replay: python -m tests.simulator --seed {self.seed}"


def simulate(seed, write=None):
    """Returns the coverage counts, or raises. `write` takes each line of the trace."""
    random, cast = Random(seed), Cast()
    size = random.choices(list(SIZES), SIZES.values())[0]
    author, embedded = Author(random, cast, size), random.random() < 0.12
    pages = {name: random.randint(1, 3) for name in ("PAGE_STEPS", "MAILBOX_WINDOW", "NARROW_WINDOW", "BACKLOG_PAGE")}
    # So that small, slow teams take them too.
    shortcuts = {"CALM_TURNS": random.randint(0, 2), "MAILBOX_SLOTS": 0, "SPARE_SECONDS": 1, "NARROW_WINDOW": 1}
    limits = (pages if random.random() < 0.3 else {}) | (shortcuts if random.random() < 0.3 else {})
    with World(
        _agents(author),
        workers=0,
        orchestrators=0,
        lease_seconds=10 if random.random() < 0.01 else 2.5,
        limits=limits | {"MAX_REJECTIONS": 6},  # so that some steps run out of them
        seed=random.getrandbits(64),
    ) as world:
        if keyed := {key: limit for key in features.KEYS if (limit := author.limit(features.keyed))}:
            world.apply_team(world.team.agents, limits=keyed)
        if write:
            world.observe(Trace(world, write), first=True)
            write(f"seed {seed}: lease {world.lease_seconds} s, limits {world.limits}")
            write(f"team {world.team.model_dump_json(exclude_defaults=True)}")
        coverage, oracle = world.observe(Coverage()), _start_checkers(world, cast)
        if random.random() < 0.04:
            world.observe(ColdCache(world))
        storm = world.observe(Storm(world, oracle, embedded=embedded, strikes=random.randint(0, 2 + size)))
        _start_processes(world, embedded)
        has_all_ended = _start_work(storm, oracle, author, may_schedule=not embedded)
        world.until(lambda: world.clock.awake > STORM_SECONDS or has_all_ended())
        storm.heal()
        world.until(has_all_ended)
        world.check()
    return coverage.counts


def _agents(author):
    def settings(name):
        capabilities = [CAPABILITY, "send"] if name == RISKY else [CAPABILITY]
        limit = author.limit(features.throttled)
        keys = features.KEYS[:1] if limit and author.random.random() < 0.2 else []
        concurrency = author.random.choice((1, 2, 4, 8))
        return {"concurrency": concurrency, "capabilities": capabilities, "limit": limit, "keys": keys}

    names = DOERS if features.risky in author.traits else AGENTS
    return {name: (author.cast.work, settings(name)) for name in names} | {JUDGE: author.cast.judge}


def _start_checkers(world, cast):
    """Those that every world has are there already."""
    tree = world.observe(Tree(world))
    for kind in (Budgets, Holds, Priorities, Approvals, Waits, Rounds, Versions):
        world.observe(kind(world, tree))
    world.observe(Compensations(world))
    return world.observe(Oracle(world, tree, world.observe(Person(world, cast))))


def _start_work(storm, oracle, author, *, may_schedule):
    """Returns what tells whether all of it has ended."""
    world, random = storm.world, author.random
    timetable, replanners = None, []
    if may_schedule and random.random() < 0.02:
        timetable = world.observe(Timetable(world, storm, author.plan(1)), first=True)
        storm.kinds += [sleep_machine, stop_database]  # so that ticks are missed
    else:
        has_company = author.size > 2 or (author.wants_crowd and random.random() < 0.35)
        for number in range(random.choice((1, 2, 2, 2, 2, 3)) if has_company else 1):
            is_replanned = random.random() < REPLANNED_SHARE
            count = random.randint(1, author.size + (is_replanned or author.wants_sequel))
            _start_run(storm, f"r{number}", author.plan(count), cancels=0.25 if is_replanned else 0.1)
            if is_replanned:
                replanner = Replanner(world, oracle, author, f"r{number}", random.choice((1, 1, 2, 3)))
                replanners.append(world.observe(replanner))

    def has_all_ended():
        if len(world.outcomes) < len(oracle.plans) or not all(world.outcomes.values()):
            return False
        return not any(each.times for each in replanners) and (timetable is None or timetable.paused_at)

    return has_all_ended


def _start_processes(world, embedded):
    if embedded:
        for _ in range(world.choose([1, 2])):
            world.add_embedded()
        return
    for _ in range(world.choose([1, 1, 1, 1, 1, 2, 2, 2, 3])):
        world.add_orchestrator().batch_seconds = world.choose([0.001, 0.001, 0.02])
    for only in world.choose(
        [[None], [None], [None] * 2, [None] * 2, [None] * 3, [None, "a"], list(world.team.agents)]
    ):
        world.add_worker(only)


def _start_run(storm, run_id, draft, *, cancels):
    world = storm.world
    world.emit("planned", run_id, draft)

    def submit():
        if not (active := [each for each in world.orchestrators if each.active]):
            raise Unavailable("no orchestrator answers")
        if run_id in world.outcomes and world.run(run_id).version > 1:
            return  # an earlier try got through, and the plan has been changed since
        world.submit(draft.as_plan(), run_id, through=world.choose(active))
        if world.random.random() < cancels:
            world.clock.later(world.choose([0.001, 0.01, 0.1, 0.5, 3]), storm.insist, cancel)

    def cancel():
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
