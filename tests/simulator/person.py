"""Someone who answers every question, late, and truthfully: by looking at the outside world."""

from collections import Counter

from waybill.contracts.errors import Refused, Unavailable

from tests.simulator.plans import AGENTS

MAX_RETRIES = 1


class Person:
    def __init__(self, world, cast):
        self.last_word = {}  # by the task that a decision was about
        self._world = world
        self._cast = cast
        self._retries = Counter()

    def on_receipt(self, task, receipt):
        if receipt["kind"] == "asked":
            self._come_back(receipt["run_id"], receipt["step_id"])

    def _come_back(self, run_id, step_id):
        self._world.clock.later(self._world.random.choice((0.01, 0.1, 0.6)), self._consider, run_id, step_id)

    def _consider(self, run_id, step_id):
        world = self._world
        step = world.step(step_id, run_id)
        if step.question is None:
            return
        self._come_back(run_id, step_id)
        about = world.step(step.parent, run_id)
        if (text := self._decide(step, about) if step.role == "decision" else self._judge(step)) is None:
            return
        self.last_word[about.task_id] = text if step.role == "decision" else None
        try:
            world.answer(about.id if step.role == "decision" else step_id, text, run_id)
        except (Unavailable, Refused):
            return
        world.emit("path", f"person says {text.partition(' ')[0]}{' of an effect' * bool(step.effect)}")

    def _judge(self, step):
        data = self._world.artifacts.load(step.input)
        verdict = self._cast.scripts[(data["input"] if step.role == "check" else data)["script"]].verdict
        return None if verdict is None and step.role != "check" else "approve" if verdict else "deny"

    def _decide(self, decision, step):
        """None while a process that may yet act is alive."""
        world = self._world
        alive = [each for each in world.executions if not each.ending]
        if decision.effect:
            key = decision.effect.partition(":")[2]
            if found := world.outside.find(key):
                return f"done {found}"
            return None if any(repr(key) in name for each in alive for name in each.holding) else "retry"
        if step.role == "compensation":
            if any(held.task_id == step.task_id for held in self._attempts()):
                return None
            return "retry" if world.outside.find(step.effect.partition(":")[2]) else "skip"
        self._retries[step.task_id] += 1
        again = ["retry", "retry", *[f"reassign {world.choose(AGENTS)}"] * (step.agent in AGENTS)]
        return world.choose(["skip", "skip", "abort", *again * (self._retries[step.task_id] <= MAX_RETRIES)])

    def _attempts(self):
        workers = [worker for worker in self._world.workers if worker.alive]
        return [attempt.request for worker in workers for attempt in worker.protocol.attempts.values()]
