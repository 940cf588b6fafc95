"""Someone who answers every question, late, and truthfully: by looking at the outside world."""

import re
from collections import Counter
from contextlib import suppress

from waybill.contracts.errors import Refused, Unavailable
from waybill.contracts.plan import Budget
from waybill.core.commands import SetBudget

from tests.simulator.invariants import Violation
from tests.simulator.scripts import fingerprint
from tests.simulator.sketches import AGENTS, DOERS

MAX_RETRIES = 1


class Person:
    def __init__(self, world, cast):
        self.last_word = {}  # by the task that a decision was about
        self._world = world
        self._cast = cast
        self._retries = Counter()

    def on_receipt(self, task, receipt):
        if receipt["kind"] == "created":
            self.last_word.pop(task, None)
        elif receipt["kind"] == "asked":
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
        reply = {"decision": self._decide, "budget": self._afford, "approval": self._allow}.get(step.role, self._judge)
        if (text := reply(step, about)) is None:
            return
        if step.role == "decision":
            self.last_word[about.task_id] = text
        with suppress(Unavailable, Refused):
            if world.random.random() < 0.05:
                self._talk_nonsense(step)
            world.emit("said", run_id, step_id, text)
            if step.role == "budget" and text != "abort" and world.random.random() < 0.4:
                world.command(SetBudget(run_id, about.id, Budget(**dict([text.split()[1].split("=")]))))
            else:
                world.answer(about.id if step.role == "decision" else step_id, text, run_id)
            word = "a form" if step.form else text.partition(" ")[0]
            world.emit("path", f"person says {word}{' of an effect' * bool(step.effect)}")

    def _talk_nonsense(self, step):
        with suppress(Refused):
            self._world.emit("path", "person says nonsense")
            self._world.answer(step.id, "perhaps", step.run_id)
            raise Violation("an answer fits its question", f"{step.task_id} took 'perhaps'")

    def _afford(self, question, holder):
        if self._world.random.random() < 0.15:
            return "abort"
        unit = question.input["data"]["unit"]
        figures = re.findall(r"(?:exhausted:|needs) ([\d.e+-]*\d)", question.question["text"])
        limit = self._world.choose([1.5, 4, 4]) * max(holder.budget[unit], sum(map(float, figures)))
        written = {"cost_usd": f"{limit:.3f}", "timeout": f"{limit:.3f}s"}.get(unit, int(limit) + 1)
        return f"raise {unit}={written}"

    def _allow(self, approval, step):
        consent = self._cast.scripts[self._world.artifacts.load(step.input)["script"]].consent
        return None if consent is None else "approve" if consent else "deny"

    def _judge(self, step, parent):
        data = self._world.artifacts.load(step.input)
        if step.role == "delegate":
            return str(fingerprint(data)) if data.startswith("answered") else None
        if step.role == "check":
            is_good = self._cast.scripts[data["input"]["script"]].verdict and "draft" not in data["output"]
            return "approve" if is_good else "deny it is wrong"
        if (verdict := self._cast.scripts[data["script"]].verdict) is None:
            return None
        return f"n={fingerprint(data)}" if step.form else "approve" if verdict else "deny"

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
        again = ["retry", "retry", *[f"reassign {world.choose(AGENTS)}"] * (step.agent in DOERS)]
        accept = ["accept", "accept"] * ("accept" in decision.question["options"])
        return world.choose(["skip", "skip", "abort", *accept, *again * (self._retries[step.task_id] <= MAX_RETRIES)])

    def _attempts(self):
        workers = [worker for worker in self._world.workers if worker.alive]
        return [attempt.request for worker in workers for attempt in worker.protocol.attempts.values()]
