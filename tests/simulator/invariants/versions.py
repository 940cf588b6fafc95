"""A new plan version runs again what it must, and nothing else."""

from collections import Counter

from waybill.core.commands import Replan

from tests.simulator.invariants.base import Violation, are_kin, is_within
from tests.simulator.invariants.tree import TreeChecker


class Versions(TreeChecker):
    def __init__(self, world, tree):
        super().__init__(world, tree)
        self._replans = Counter()  # by run
        self._ran_in = {}  # how many replans had come when each task last gave a result of its own
        self._results = {}  # the input that each task's standing result is for
        self._void = set()  # epochs
        self._to_redo = set()
        self._redo, self._is_replan = None, False

    def on_commit(self, orchestrator, items, commit):
        self._is_replan = any(isinstance(item, Replan) for item in items)
        self._redo = next((item.redo for item in items if isinstance(item, Replan)), None)

    def on_receipt(self, task, receipt):
        step, kind, changes = self.tree[task], receipt["kind"], receipt["changes"]
        if kind == "replanned":
            self._replans[receipt["run_id"]] += 1
            if self._redo:
                self._forget(task + self._redo)
                self._to_redo.update(each for each in self.tree.known if is_within(each, task + self._redo))
        elif kind == "compensated" and "to_redo" in changes:
            self._forget(task + changes["to_redo"][-1])
        elif receipt["state"] == "SUPERSEDED" and step.parent:
            self._supersede(step)
        elif receipt["state"] == "DONE" and receipt["actor"] != "orchestrator":
            if receipt["owner_epoch"] in self._void:
                raise Violation("an old version's result is never taken", task)
            self._ran_in[task] = self._replans[receipt["run_id"]]
            self._results[task] = step.input
            self._to_redo.discard(task)
        elif "reused" in receipt["facts"] and task in self._to_redo:
            raise Violation("a step that is to be redone runs", task)
        elif kind == "gave_up" or (kind == "checked" and not changes["evidence"][-1]["passed"]):
            self._results.pop(task, None)
        elif kind == "queued" and step.is_planned and step.agent != "user":
            is_unchanged = self._results.pop(task, None) == step.input
            if is_unchanged and not self._follows_newer_work(step):
                raise Violation("nothing unchanged runs again", task)
        if kind == "revoked" and (self._is_replan or receipt["owner_epoch"] in self._void):
            self.world.emit("path", "attempt superseded")

    def _forget(self, task):
        self._results = {each: given for each, given in self._results.items() if not are_kin(each, task)}

    def _supersede(self, holder):
        self._void.update(it.epoch for it in self.tree.known.values() if it.lane == "owned" and holder in it.lineage)

    def _follows_newer_work(self, step):
        """A step that it follows without naming may have changed the world that it works on."""
        for holder in step.lineage:
            for need in set(holder.node.needs) - set(holder.node.named) if holder.role == "step" else ():
                before = holder.task.removesuffix(holder.node.id) + need
                if any(is_within(task, before) and at > self._ran_in[step.task] for task, at in self._ran_in.items()):
                    return True
        return False
