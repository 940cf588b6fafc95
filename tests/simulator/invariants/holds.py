"""What the team limits, across all runs and orchestrators."""

from tests.simulator.invariants.attempts import Attempts
from tests.simulator.invariants.base import Violation
from tests.simulator.invariants.tree import TreeChecker

ROUNDING = 1e-5


class Holds(TreeChecker):
    def __init__(self, world, tree):
        super().__init__(world, tree)
        self._held = {}  # names, by step with an open attempt
        self._granted_at, self._paused_until = {}, {}

    def on_receipt(self, task, receipt):
        step = self.tree[task]
        if receipt["changes"].get("lane") == "owned":
            self._grant(step)
        elif step.lane != "owned":
            self._held.pop(step, None)
        if receipt["kind"] == "attempt_failed":
            execution = self.world.checkers[Attempts].executions.get(receipt["owner_epoch"])
            if execution and execution.retry_after:
                until = self.world.clock.time() + execution.retry_after
                self._paused_until[step.agent] = max(until, self._paused_until.get(step.agent, 0))

    def _grant(self, step):
        team, now = self.tree.team, self.world.clock.time()
        if step.agent in self._paused_until:
            self.world.emit("path", "granted after a pause")
            if now < self._paused_until[step.agent] - ROUNDING:
                raise Violation("nothing is granted during a pause", step.task)
        spec = team.agents[step.agent]
        keys = [*spec.keys, *(step.node.spec.keys if step.is_planned else ())]
        limits = {f"key {key}": team.limits.get(key) for key in keys}
        self._held[step] = limits = limits | ({f"agent {step.agent}": spec.limit} if spec.limit else {})
        for name, limit in limits.items():
            most, crowd = (
                limit.concurrency if limit else 1,
                [it.task for it, held in self._held.items() if name in held],
            )
            if most and len(crowd) > most:
                raise Violation("no more attempts than a limit", f"{name} allows {most}, and has {crowd}")
            gap, self._granted_at[name] = now - self._granted_at.get(name, 0), now
            if limit and limit.rate and gap < 1 / float(limit.rate.removesuffix("/s")) - ROUNDING:
                raise Violation(
                    "grants are spaced by the rate", f"{step.task} came {gap:.4f} s after another of {name}"
                )

    def on_end(self):
        if left := self.world.database.rows("SELECT task_id, holds FROM steps WHERE holds IS NOT NULL"):
            raise Violation("no hold leaks", f"{left}")


class Priorities(TreeChecker):
    """No step is granted while a more urgent one, which nothing else holds up, waits for the same agent and driver."""

    def __init__(self, world, tree):
        super().__init__(world, tree)
        self._waiting = {}
        self._drivers = {}

    def on_receipt(self, task, receipt):
        step, run_id = self.tree[task], receipt["run_id"]
        if "driver" in (about := receipt["facts"].get("run", {})):
            self._drivers[run_id] = about["driver"]
        if receipt["kind"] == "queued":
            # A compensation takes the definition of the step that it undoes, without that step's holders.
            own = (it.node.spec.priority for it in step.lineage[:-1] if it.node.spec.priority is not None)
            self._waiting[step] = run_id, next(own, self.world.graphs[run_id].plan.priority)
        elif receipt["changes"].get("lane") == "owned" and step.role != "compensation":
            # One that comes out of a hold's line may fill a ticket before the agent's own line is looked at.
            lanes = ("mailed", "queued") if receipt["kind"] == "accepted" else ("mailed",)
            for other, (its_run, priority) in self._waiting.items():
                is_ready = other.lane in lanes and not other.line and other.role != "compensation"
                is_rival = (other.agent, self._drivers[its_run]) == (step.agent, self._drivers[run_id])
                if is_ready and is_rival and priority > self._waiting[step][1]:
                    raise Violation("higher priority goes first", f"{task} was granted before {other.task}")
