"""What must not happen twice."""

from collections import Counter, defaultdict

from waybill.contracts.calls import Delegate
from waybill.core.commands import Answer

from tests.simulator.invariants.base import Checker, Violation, are_kin


class Effects(Checker):
    def on_made(self, key):
        if key in self.world.outside.standing:
            raise Violation("no effect happens twice", key)


class UnsafeSteps(Checker):
    """Between two executions of such a step, the first ended of its own accord or a person said to go on.

    To replan a step whose end is known, or to name it in a retry, says so too.
    """

    def __init__(self, world):
        super().__init__(world)
        self._unsafe = set()
        self._answers = Counter()
        self._answers_at_grant = {}
        self._executions = defaultdict(list)
        self._states = {}

    def on_commit(self, orchestrator, items, commit):
        for place, item in enumerate(items):
            if isinstance(item, Answer) and place not in commit.refusals:
                task = f"{item.run_id}/{item.step_id}"
                self._answers.update([task, task.rpartition(":")[0]])  # a decision is its parent's

    def on_unsafe(self, task):
        """A workload says so itself, rather than trust the ledger."""
        self._unsafe.add(task)

    def on_receipt(self, task, receipt):
        old, self._states[task] = self._states.get(task), receipt["state"] or self._states.get(task)
        is_reopened = receipt["state"] == "SUPERSEDED" and old in ("DONE", "VERIFIED", "FAILED", "SKIPPED")
        self._answers[task] += is_reopened or receipt["kind"] == "sent_back"
        if receipt["kind"] == "replanned":
            run = receipt["facts"]["run"]
            named = [task + name for name, version in run["forced"].items() if version == run["version"]]
            self._answers.update(each for each in self._states if any(are_kin(each, name) for name in named))
        if receipt["changes"].get("unsafe"):
            self._unsafe.add(task)
        if receipt["changes"].get("lane") == "owned":
            self._answers_at_grant[receipt["changes"]["epoch"]] = self._answers[task]

    def on_started(self, execution):
        others, answers = self._executions[execution.task_id], self._answers_at_grant
        for other in others if execution.task_id in self._unsafe else ():
            first, second = sorted((other, execution), key=lambda each: each.epoch)
            gave_way = first.ending in ("transient", "handoff") or any(isinstance(it, Delegate) for it in first.calls)
            is_same_work = first.request.input_ref == second.request.input_ref
            if is_same_work and not gave_way and answers[first.epoch] == answers[second.epoch]:
                raise Violation("an unsafe step is repeated only by a person", f"{second} follows {first}")
        others.append(execution)
