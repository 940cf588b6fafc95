"""A schedule that is paused after a few runs, and what must hold of its ticks."""

from datetime import datetime

from waybill.contracts.limits import MAX_COUNTED_TICKS
from waybill.contracts.plan import Plan
from waybill.core import schedules
from waybill.core.graph import compile_plan

from tests.simulator.clock import START, finish
from tests.simulator.invariants import Checker, Violation

PERIOD_SECONDS = 2
RUNS = 2


class Timetable(Checker):
    """It observes first, to name the plan of each run that a tick starts."""

    def __init__(self, world, storm, draft):
        super().__init__(world)
        self.paused_at = None
        self._storm, self._draft = storm, draft
        self._ticks = [START]
        self._graph = compile_plan(Plan.model_validate(draft.as_plan()))
        new = schedules.Schedule("s", f"*/{PERIOD_SECONDS} * * * * *", "UTC", self._graph.hash, {})
        finish(
            world.ledger.schedules.put("s", self._graph, lambda old: schedules.put(old, new, START, may_replace=False))
        )

    def on_commit(self, orchestrator, items, commit):
        self.world.graphs |= {run_id: self._graph for run_id, run in commit.changes.runs.items() if run.scheduled}

    def on_receipt(self, task, receipt):
        if receipt["kind"] != "submitted" or not (name := receipt["facts"]["run"]["scheduled"]):
            return
        world, tick = self.world, datetime.fromisoformat(name).timestamp()
        if tick <= self._ticks[-1] or tick % PERIOD_SECONDS or self.paused_at:
            raise Violation("one run for each tick", f"{task} came after {self._ticks}")
        if not 0 <= world.clock.time() - tick < PERIOD_SECONDS:
            raise Violation("only the newest tick is caught up", f"{task} started at {world.clock.time()}")
        world.emit("path", "tick" if tick == self._ticks[-1] + PERIOD_SECONDS else "tick caught up")
        world.emit("planned", receipt["run_id"], self._draft)
        self._ticks.append(tick)
        if len(self._ticks) == RUNS + 1:
            world.clock.later(0.1, self._storm.insist, self._pause)

    def _pause(self):
        now = self.world.clock.time()
        finish(self.world.ledger.schedules.change("s", lambda old: schedules.pause(old, now)))
        self.paused_at = now

    def on_started(self, execution):
        if (execution.request.body.scheduled or "") != execution.request.run_id.partition("@")[2]:
            raise Violation("an agent is told of its tick", f"{execution}")

    def on_end(self):
        due, ran = int(self.paused_at - START) // PERIOD_SECONDS, len(self._ticks) - 1
        missed = finish(self.world.ledger.schedules.get("s")).missed_total
        if not min(due, MAX_COUNTED_TICKS) <= ran + missed <= due:
            raise Violation("every tick ran or is counted as missed", f"{ran} and {missed} of {due}")
