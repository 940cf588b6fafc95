"""Limits come from the plan and the person's commands, and spending from what the agents really did."""

from collections import Counter, defaultdict

from waybill.core.commands import Answer, SetBudget

from tests.simulator.invariants.attempts import Attempts
from tests.simulator.invariants.base import Violation
from tests.simulator.invariants.tree import TreeChecker

SPENT = ("tokens", "calls", "cost_usd")
ROUNDING = 1e-6
CLOCK_ROUNDING = 0.02


class Budgets(TreeChecker):
    def __init__(self, world, tree):
        super().__init__(world, tree)
        self._limits = {}  # by holder
        self._spent = defaultdict(Counter)
        self._open = {}  # the allowance of each step that is mailed or owned
        self._granted = {}  # the step, by epoch
        self._counted, self._checked = set(), set()
        self._raises = []
        self._counted_until = 0.0

    def on_commit(self, orchestrator, items, commit):
        now = self.world.clock.awake
        at_work = {holder for step in self._open if step.lane == "owned" for holder in self._holders(step)}
        for holder in at_work:
            self._spent[holder]["timeout"] += now - self._counted_until
        self._counted_until = now
        self._raises = [item.limits.model_dump(exclude_none=True) for item in items if isinstance(item, SetBudget)]
        pairs = (it.text[6:].split("=") for it in items if isinstance(it, Answer) and it.text.startswith("raise "))
        self._raises += [{unit: float(limit.removesuffix("s"))} for unit, limit in pairs]

    def _holders(self, step):
        """A check or a decision is not bound by its own step's budget, nor a compensation by any."""
        exempt = step.parent if step.role in ("check", "decision") else None
        return [it for it in step.lineage if it in self._limits and it is not exempt and step.role != "compensation"]

    def on_receipt(self, task, receipt):
        step, kind, changes, facts = self.tree[task], receipt["kind"], receipt["changes"], receipt["facts"]
        if kind in ("submitted", "created") and (limits := self._planned(step, receipt["run_id"])):
            self._limits[step] = limits
        if not self._limits:
            return
        if kind == "budget_set":
            self._limits[step] |= self._raises.pop() if self._raises else self._planned(step, receipt["run_id"])
        if kind == "adopted" or "slept_seconds" in facts:  # how much of that time counts is not known out here
            for spent in self._spent.values():
                spent["timeout"] = 0
        if changes.get("lane") == "owned":
            self._granted[step.epoch] = step
        if step.lane not in ("mailed", "owned"):
            self._open.pop(step, None)
        elif kind == "requested":
            self._admit(step, changes)
        elif kind == "reserved":
            had, self._open[step] = self._open[step], changes["allowance"]
            self._demand_room(step, [unit for unit in had if had[unit] != changes["allowance"][unit]])
        if "@" in receipt["actor"] and (kind in ("done", "attempt_failed", "handoff") or "ended" in facts):
            self._count(receipt["owner_epoch"])
        if kind == "checking":
            self._checked.add(step)  # its checker may spend past its budget
        if changes.get("closed") and (receipt["state"] or kind.upper()) in ("DONE", "VERIFIED"):
            for unit, limit in self._limits.get(step, {}).items() if step not in self._checked else ():
                if unit in SPENT and self._spent[step][unit] > limit + ROUNDING:
                    raise Violation("nothing completes while overspent", f"{task}: {self._spent[step]}, of {limit}")

    def _planned(self, step, run_id):
        plan, spec = self.world.graphs[run_id].plan, step.node.spec
        if step.role == "run":
            budget, most = plan.budget, plan.serial and 1
        else:
            budget, most = {"step": (spec.budget, spec.max_parallel), "item": (spec.item_budget, 0)}.get(
                step.role, (None, 0)
            )
        limits = budget.model_dump(exclude_none=True) if budget else {}
        return limits | ({"concurrency": min(most, limits.get("concurrency", most))} if most else {})

    def _count(self, epoch):
        execution = self.world.checkers[Attempts].executions.get(epoch)
        for holder in self._granted[epoch].lineage if execution and epoch in self._granted else ():
            self._spent[holder].update(execution.usage)

    def _admit(self, step, changes):
        self._open[step] = changes.get("allowance", {})
        for holder in self._holders(step):
            limits, spent = self._limits[holder], self._spent[holder]
            spent["steps"] += step not in self._counted
            crowd = sum(holder in self._holders(other) for other in self._open)
            ends_at = spent["timeout"] + changes["timeout_seconds"] - CLOCK_ROUNDING
            steps = 0 if step in self._counted else spent["steps"]  # a lowered limit does not stop one that it counted
            for unit, amount in (("steps", steps), ("concurrency", crowd), ("timeout", ends_at)):
                if amount > limits.get(unit, amount):
                    raise Violation("nothing is admitted past a budget", f"{step.task} makes {unit} {amount}: {limits}")
        self._counted.add(step)
        self._demand_room(step, SPENT)

    def _demand_room(self, step, units):
        for holder in self._holders(step):
            for unit in (unit for unit in units if unit in self._limits[holder]):
                held = sum(had.get(unit, 0) for other, had in self._open.items() if holder in self._holders(other))
                total, limit = self._spent[holder][unit] + held, self._limits[holder][unit]
                if unit not in self._open[step] or total > limit + ROUNDING:
                    detail = f"with {step.task}, {holder.task} has spent or reserved {total} {unit} of {limit}"
                    raise Violation("nothing is admitted past a budget", detail)
