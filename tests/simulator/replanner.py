"""Someone who changes a run's plan, or has it tried again: while it runs, or once it has ended."""

from dataclasses import replace

from waybill.contracts.errors import Conflict, NotFound, Unavailable
from waybill.contracts.plan import Plan
from waybill.core.commands import Replan
from waybill.core.graph import compile_plan

from tests.simulator.feature_traits import some_budget
from tests.simulator.sketches import Draft


class Replanner:
    def __init__(self, world, oracle, author, run_id, times):
        self.times = times  # still to come
        self._world, self._oracle, self._author, self._run_id = world, oracle, author, run_id
        self._proposal = None
        self._waits_for_end = False

    def on_receipt(self, task, receipt):
        if task != f"{self._run_id}/":
            return
        if receipt["kind"] == "submitted":
            self._plan_next()
        elif receipt["kind"] == "replanned":
            how, draft = self._proposal
            self._world.emit("path", f"replan {how}")
            self._world.emit("path", f"replan of a run that is {self._world.outcomes[self._run_id] or 'open'}")
            self._world.emit("planned", self._run_id, draft)
        elif receipt["changes"].get("closed") and self._waits_for_end:
            self._waits_for_end = False
            self._world.clock.later(self._world.choose([0, 0.01, 0.3]), self._replan)

    def _plan_next(self):
        world = self._world
        self._waits_for_end = self.times and not world.outcomes.get(self._run_id) and world.random.random() < 0.4
        if self.times and not self._waits_for_end:
            world.clock.later(world.choose([0.002, 0.006, 0.03, 0.12, 0.45, 1]), self._replan)

    def _replan(self):
        world, draft = self._world, self._oracle.plans[self._run_id]
        how, steps, redo = self._edit(list(draft.steps))
        options = dict(draft.options)
        if "budget" in options and world.random.random() < 0.4:
            options["budget"] = some_budget(world.random, options["budget"])
        self._proposal = how, (draft := Draft(steps, options))
        graph = compile_plan(Plan.model_validate(draft.as_plan()))
        try:
            world.command(Replan(self._run_id, graph, {}, world.run(self._run_id).version, redo, confirmed=True))
        except Unavailable:
            world.clock.later(0.4, self._replan)
            return
        except (Conflict, NotFound):
            pass  # the run is stopping, or the step is not there to be redone
        self.times -= 1
        self._plan_next()

    def _edit(self, steps):
        world, author = self._world, self._author
        place, dice = world.random.randrange(len(steps)), world.random.random()
        if dice < 0.35:
            steps[place] = self._changed(steps[place])
            return "changes a step", steps, None
        if dice < 0.5:
            return "adds a step", [*steps, author.step(f"n{world.run(self._run_id).version}", steps)], None
        if dice < 0.6 and len(steps) > 1:
            return "removes a step", steps[:-1], None
        if dice < 0.8 and world.outcomes[self._run_id] in ("FAILED", "CANCELLED"):
            return "retries", steps, None
        item = world.choose(["", "[0]"]) if steps[place].items else ""
        return "redoes a step", steps, steps[place].id + item

    def _changed(self, step):
        if not step.members:
            return replace(step, script=self._author.cast.new_script(like=step.script))
        chosen = self._world.choose(step.members)
        return replace(step, members=[self._changed(each) if each is chosen else each for each in step.members])
