"""Keeps runs flowing, in a thread of its own, and plays the person who is asked about effects."""

import fcntl
import itertools
import re
import threading
import time
from collections import Counter
from contextlib import suppress

from tests.fleet.client import Client
from tests.soak.plans import KINDS

MAX_OPEN_RUNS = 60
POLL_SECONDS = 0.2


class Workload:
    def __init__(self, fleet, random):
        self.jobs = {}  # by run id
        self.answers = Counter()
        self.abandoned = False
        self._fleet = fleet
        self._random = random
        self._api = Client(lambda: random.sample(urls := fleet.api_urls(), len(urls)), fleet.token)
        self._numbers = itertools.count()
        self._open = set()
        self._steps = 0

    def submit(self, job, api):
        run = f"r{next(self._numbers)}"
        self.jobs[run] = job
        api.call("submit", id=run, plan={"steps": job.steps})
        return run

    def flow(self, steps, steps_per_second, healed: threading.Event, patience_seconds):
        """Paced until the faults are over, and then as fast as it goes. It gives up on runs that do not move."""
        kinds, began = itertools.cycle(KINDS), time.monotonic()
        moved_at = began
        try:
            while not self.abandoned and (self._open or not healed.is_set() or self._steps < steps):
                wanted = steps if healed.is_set() else (time.monotonic() - began) * steps_per_second
                while self._steps < wanted and len(self._open) < MAX_OPEN_RUNS:
                    job = next(kinds)(self._random)
                    self._open.add(self.submit(job, self._api))
                    self._steps += len(job.executed)
                if self._tend() or not healed.is_set():
                    moved_at = time.monotonic()
                elif time.monotonic() - moved_at > patience_seconds:
                    return
                time.sleep(POLL_SECONDS)
        finally:
            self._api.close()

    def _tend(self):
        """Whether a run has ended."""
        runs = self._api.call("wait_many", run_ids=list(self._open), seconds=0)["runs"] if self._open else []
        for run in runs:
            for question in run["questions"]:
                if about := re.match(r"The effect '(\w+)' was begun", question["text"]):
                    self._answer(run["id"], question["step_id"], about[1])
        ended = {run["id"] for run in runs if run["state"] not in ("RUNNING", "BLOCKED")}
        self._open -= ended
        return bool(ended)

    def _answer(self, run, step, key):
        """Truthfully: not while a process that began the effect lives, as a frozen worker's may."""
        with (self._fleet.folder / "locks" / f"{run}.{key}").open() as lock, suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            text = f"done made {key}" if key in self._fleet.facts.effect_keys(run) else "retry"
            response = self._api.try_call("answer", run_id=run, step_id=step, text=text)
            self.answers[text.split()[0]] += bool(response and response.is_success)
