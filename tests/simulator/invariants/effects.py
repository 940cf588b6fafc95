"""What must not happen twice."""

from collections import Counter, defaultdict

from waybill.contracts.calls import Delegate
from waybill.core.commands import Answer

from tests.simulator.invariants.base import Checker, Violation


class Effects(Checker):
    def on_made(self, key):
        if key in self.world.outside.standing:
            raise Violation("no effect happens twice", key)


class UnsafeSteps(Checker):
    """Between two executions of such a step, the first ended of its own accord or a person said to go on."""

    def __init__(self, world):
        super().__init__(world)
        self._unsafe = set()
        self._answers = Counter()
        self._answers_at_grant = {}
        self._executions = defaultdict(list)

    def on_commit(self, orchestrator, items, commit):
        for place, item in enumerate(items):
            if isinstance(item, Answer) and place not in commit.refusals:
                task = f"{item.run_id}/{item.step_id}"
                self._answers.update([task, task.rpartition(":")[0]])  # a decision is its parent's

    def on_unsafe(self, task):
        """A workload says so itself, rather than trust the ledger."""
        self._unsafe.add(task)

    def on_receipt(self, task, receipt):
        if receipt["changes"].get("unsafe"):
            self._unsafe.add(task)
        if receipt["changes"].get("lane") == "owned":
            self._answers_at_grant[receipt["changes"]["epoch"]] = self._answers[task]

    def on_started(self, execution):
        others, answers = self._executions[execution.task_id], self._answers_at_grant
        for other in others if execution.task_id in self._unsafe else ():
            first, second = sorted((other, execution), key=lambda each: each.epoch)
            gave_way = first.ending in ("transient", "handoff") or any(isinstance(it, Delegate) for it in first.calls)
            if not gave_way and answers[first.epoch] == answers[second.epoch]:
                raise Violation("an unsafe step is repeated only by a person", f"{second} follows {first}")
        others.append(execution)
