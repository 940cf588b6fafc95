"""One soak, from a fleet's start to the report."""

import shutil
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

from tests.fleet import Fleet
from tests.soak.checks import check
from tests.soak.faults import TAKEOVERS, Faults
from tests.soak.plans import AGENTS
from tests.soak.workload import Workload

SECONDS_PER_FAULT = 3.0  # about; it spreads the steps over the faults
MAX_STEPS_PER_SECOND = 150  # while faults last, so that a recovery time is not that of a backlog
STUCK_SECONDS = 60
TAKEOVER_SLACK_SECONDS = 2


def new_fleet(folder, servers, lease_seconds):
    postgres, rabbitmq, redis = servers
    urls = postgres.new_database(), rabbitmq.new_vhost(), redis.new_database()
    (folder / "locks").mkdir()
    shutil.copy(Path(__file__).with_name("soak_agents.py"), folder)
    return Fleet(folder, *urls, AGENTS, noisy=True, lease_seconds=lease_seconds)


class Soak:
    def __init__(self, fleet, servers, seed):
        self.fleet = fleet
        self.starts_amid_faults = 0
        self.workload = Workload(fleet, Random(f"work {seed}"))
        self.faults = Faults(fleet, servers, self.workload, Random(f"faults {seed}"))

    def run(self, steps, kinds):
        self.faults.restore()
        healed, began = threading.Event(), time.monotonic()
        pace = min(steps / (SECONDS_PER_FAULT * max(len(kinds), 1)), MAX_STEPS_PER_SECOND)
        with ThreadPoolExecutor() as threads:
            flow = threads.submit(self.workload.flow, steps, pace, healed, STUCK_SECONDS)
            try:
                for number, kind in enumerate(kinds, 1):
                    if flow.done():
                        break
                    print(f"{time.monotonic() - began:6.0f} s  fault {number}: {kind}", end="", flush=True)
                    print(f", recovered in {self.faults.inflict(kind):.2f} s", flush=True)
                self.starts_amid_faults = len(self.fleet.facts.starts())
            except BaseException:
                self.workload.abandoned = True
                raise
            finally:
                healed.set()
            flow.result()

    def check(self):
        found, limit = check(self.fleet, self.workload.jobs), self.fleet.lease_seconds + TAKEOVER_SLACK_SECONDS
        slow = [f"{kind}: {each:.2f} s" for kind in TAKEOVERS for each in self.faults.recoveries[kind] if each > limit]
        return found | {f"takeovers slower than the lease plus {TAKEOVER_SLACK_SECONDS} s": slow}

    def report(self, found):
        """Prints it, and returns the exit status."""
        jobs, recoveries = self.workload.jobs.values(), self.faults.recoveries
        steps, starts = sum(len(job.executed) for job in jobs), len(self.fleet.facts.starts())
        print(f"\nRecovery, with a lease of {self.fleet.lease_seconds:g} s")
        print(f"{'fault':<26}{'times':>6}{'median':>9}{'worst':>9}")
        for kind, times in sorted(recoveries.items()):
            if times:
                name = kind.replace("_", " ")
                print(f"{name:<26}{len(times):>6}{statistics.median(times):>7.2f} s{max(times):>7.2f} s")
        print(f"\n{steps:,} steps in {len(jobs):,} runs, through {sum(map(len, recoveries.values()))} faults")
        print(f"{starts:,} executions, {self.starts_amid_faults:,} of them before the last fault was over")
        answers = self.workload.answers
        print(f"{len(self.fleet.facts.effects()):,} effects; a person answered done {answers['done']} times, ", end="")
        print(f"and retry {answers['retry']} times")
        print(f"{self.fleet.api.call('dead/list')['total']} dead letters\n")
        for name, cases in found.items():
            print(f"{len(cases)} {name}", *(f"    {case[:500]}" for case in cases[:10]), sep="\n")
        return int(any(found.values()))
