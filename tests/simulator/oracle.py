"""Evaluates a plan with no runtime, and compares. A step may fall short only for a reason that really came about."""

from collections import defaultdict

from tests.simulator.invariants import Checker, Violation
from tests.simulator.plans import AGENTS

BEGINNINGS = ("queued", "requested", "split")


class Oracle(Checker):
    def __init__(self, world, person):
        super().__init__(world)
        self.plans = {}  # sketches, by run
        self.cancelled = set()
        self.team_changed = False
        self._person = person
        self._wasted = defaultdict(set)  # epochs, by task
        self._cut_short = set()
        self._began, self._closed = {}, {}

    def on_ended(self, execution):
        if execution.ending in ("transient", "timeout"):
            self._wasted[execution.task_id].add(execution.epoch)

    def on_receipt(self, task, receipt):
        kind = receipt["kind"]
        if kind in ("lease_expired", "timed_out"):  # whether it was right to is another checker's matter
            self._wasted[task].add(receipt["owner_epoch"])
        if kind in ("lease_expired", "interrupted") or receipt["facts"].get("reason") in ("stopped", "timeout"):
            self._cut_short.add(task)
        if kind in BEGINNINGS:
            self._began.setdefault(task, receipt["seq"])
        if receipt["changes"].get("closed"):
            self._closed[task] = receipt["seq"]

    def on_end(self):
        for run_id, sketches in self.plans.items():
            self._run_id, self._steps, self._has_failed = run_id, self.world.steps(run_id), False
            output, outcome = self._group(sketches, "", {}, {}, "ask_commander"), self.world.outcomes[self._run_id]
            root = self._steps[""]
            if self._run_id not in self.cancelled:
                self._demand(root, outcome == ("FAILED" if self._has_failed else "COMPLETED"), "the wrong outcome")
            if outcome == "COMPLETED":
                self._demand(root, all(step.state != "CANCELLED" for step in self._steps.values()), "steps left out")
                self._compare(root, output)

    def _demand(self, step, condition, what):
        if not condition:
            raise Violation("results follow the plan", f"{step.task_id} is {step.state}: {what} ({step.error})")

    def _compare(self, step, expected):
        stored = step.output and self.world.artifacts.load(step.output)
        self._demand(step, stored == expected, f"it gave {stored!s:.200}, not {expected!s:.200}")

    def _group(self, sketches, prefix, outer, item, inherited):
        """`outer` has the stored step and the right output of each step in sight."""
        scope = dict(outer)
        for sketch in sketches:
            step = self._steps.get(prefix + sketch.id)
            route = sketch.options.get("on_failure", inherited)
            is_moot = step is None or step.state == "CANCELLED"
            scope[sketch.id] = step, None if is_moot else self._step(sketch, step, scope, item, route)
        return scope[sketches[-1].id][1]

    def _step(self, sketch, step, scope, item, route):
        for need in sketch.needs if step.task_id in self._began else ():
            self._demand(step, self._closed[scope[need][0].task_id] < self._began[step.task_id], f"began before {need}")
        if sketch.when_even and ((given := scope[sketch.when_even][1]) is None or given["n"] % 2):
            self._demand(step, step.state == "SKIPPED" and step.task_id not in self._began, "its `when` is false")
            return None
        if sketch.items is None:
            return self._leaf(sketch, step, scope, item, route)
        source = scope[sketch.items][1] if isinstance(sketch.items, str) else {"list": sketch.items}
        if source is None:
            return self._fell_short(step, route)
        outputs = [self._item(sketch, f"{step.id}[{it}]", scope, {"item": it}, route) for it in source["list"]]
        if step.state != "FAILED":
            self._compare(step, outputs)
        return outputs

    def _item(self, sketch, step_id, scope, item, route):
        if sketch.members:
            return self._group(sketch.members, f"{step_id}.", scope, item, route)
        step = self._steps.get(step_id)
        return None if step is None or step.state == "CANCELLED" else self._leaf(sketch, step, scope, item, route)

    def _leaf(self, sketch, step, scope, item, route):
        script = sketch.script
        data = {"script": script.name, **{name: scope[name][1] for name in sketch.reads}, **item}
        if sketch.agent in AGENTS:
            output = script.result(data, self._run_id)
            is_doomed = script.doomed or not all(passes(output) for _, passes in sketch.checks)
        else:
            output, is_doomed = True, not script.verdict
        if step.state in ("FAILED", "SKIPPED"):
            self._demand(step, is_doomed or self._is_excused(sketch, step), "nothing stood in its way")
            return self._fell_short(step, route)
        self._demand(step, not is_doomed, "it cannot succeed")
        self._demand(step, step.state == ("VERIFIED" if sketch.checks else "DONE"), "its checks say otherwise")
        self._compare(step, output)
        return output

    def _fell_short(self, step, route):
        said = self._person.last_word.get(step.task_id)
        skips = said == "skip" if said in ("skip", "abort") else route == "continue"
        self._demand(step, step.state == ("SKIPPED" if skips else "FAILED"), f"the wrong route for {route}, {said}")
        self._has_failed |= not skips

    def _is_excused(self, sketch, step):
        helpers = (self._steps[step.helper_id(number + 1)] for number in range(step.helpers))
        return (
            len(self._wasted[step.task_id]) >= sketch.options["max_attempts"]
            or (not sketch.options.get("repeatable", True) and step.task_id in self._cut_short)
            or (self.team_changed and any(words in step.error for words in ("capability", "rejected")))
            or any(each.state in ("FAILED", "SKIPPED") and self._is_excused(sketch, each) for each in helpers)
        )


class Compensations(Checker):
    """An aborted run undoes what it made, once, or names what it left. No other run undoes anything."""

    def on_undone(self, key):
        if key not in self.world.outside.standing and "idempotent" not in key:
            raise Violation("no effect is undone twice", key)

    def on_started(self, execution):
        request = execution.request
        if request.body.function and not self.world.step("", request.run_id).error:
            raise Violation("only an aborted run compensates", f"{execution}")

    def on_end(self):
        for key in sorted(self.world.outside.standing):
            run_id = key.replace(".", "-").partition("-")[0]
            if not key.endswith("undoable") or self.world.outcomes.get(run_id) != "FAILED":
                continue
            # A lost worker that wakes may repeat an idempotent effect at any time; only the target can fence it.
            if ("undone", key) not in self.world.outside.history and key not in self.world.step("", run_id).error:
                raise Violation("an aborted run undoes its effects or names them", key)
