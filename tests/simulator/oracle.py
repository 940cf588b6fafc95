"""Evaluates a plan with no runtime, and compares. A step may fall short only for a reason that really came about."""

from tests.simulator.invariants import Checker, Violation
from tests.simulator.invariants.base import is_within
from tests.simulator.scripts import DEFAULT, fingerprint
from tests.simulator.setbacks import Setbacks
from tests.simulator.sketches import DOERS, RISKY


class Oracle(Checker):
    def __init__(self, world, tree, person):
        super().__init__(world)
        self.plans = {}  # the last version of each run's
        self.team_changed = False
        self._person = person
        self._setbacks = world.observe(Setbacks(tree, person))

    def on_planned(self, run_id, draft):
        self.plans[run_id] = draft
        for step in draft.steps:
            if step.options.get("repeatable") is False:
                self.world.emit("unsafe", f"{run_id}/{step.id}")

    def on_end(self):
        for run_id, draft in self.plans.items():
            self._run_id, self._steps = run_id, self.world.steps(run_id)
            self._failed, self._dropped, self._left_out, self._stops = [], [], [], {}
            self._judge_run(self._steps[""], self._group(draft.steps, "", {}, {}, "ask_commander"))

    def _judge_run(self, root, output):
        outcome = self.world.outcomes[self._run_id]
        has_failed = any(not self._is_dropped(step) for step in self._failed)
        if root.stopped_by:
            self._demand(root, root.stopped_by in self._stops, "no stop condition was met")
            has_failed, output = self._stops[root.stopped_by]
        if self._run_id not in self._setbacks.cancelled:
            right = "FAILED" if has_failed or self._past(root).given_up else "COMPLETED"
            self._demand(root, outcome == right, "the wrong outcome")
        if outcome == "COMPLETED":
            if not root.stopped_by:
                self._demand(root, not self._stops, "it went past a stop condition")
                self._demand(root, all(map(self._is_dropped, self._left_out)), "steps left out")
            self._compare(root, output)

    def _past(self, step):
        return self._setbacks.of[step.task_id]

    def _is_dropped(self, step):
        return any(step is not holder and is_within(step.task_id, holder.task_id) for holder in self._dropped)

    def _demand(self, step, condition, what):
        if not condition:
            raise Violation("results follow the plan", f"{step.task_id} is {step.state}: {what} ({step.error})")

    def _compare(self, step, expected):
        stored = step.output and self.world.artifacts.load(step.output)
        self._demand(step, stored == expected, f"it gave {stored!s:.200}, not {expected!s:.200}")

    def _is_moot(self, step, holder_id):
        """It never came to its end, which needs a reason if the run completes."""
        if step is None or step.state == "SUPERSEDED":
            holder = self._steps[holder_id]
            self._demand(holder, holder.state not in ("DONE", "VERIFIED") or holder.stopped_by, "a step is missing")
            return True
        self._left_out += [step] * (step.state == "CANCELLED")
        return step.state == "CANCELLED"

    def _group(self, sketches, prefix, outer, item, inherited):
        """`outer` has the stored step and the right output of each step in sight."""
        scope = dict(outer)
        for sketch in sketches:
            step = self._steps.get(prefix + sketch.id)
            route = "ask_commander" if "decider" in sketch.options else sketch.options.get("on_failure", inherited)
            is_moot = self._is_moot(step, prefix[:-1]) and not (step and step.state == "CANCELLED" and step.opened)
            scope[sketch.id] = step, None if is_moot else self._step(sketch, step, scope, item, route)
        return scope[sketches[-1].id][1]

    def _step(self, sketch, step, scope, item, route):
        began = self._past(step).began
        for need in sketch.needs if began else ():
            self._demand(step, self._past(scope[need][0]).closed < began, f"began before {need}")
        if sketch.when_even and ((given := scope[sketch.when_even][1]) is None or given["n"] % 2):
            self._demand(step, step.state == "SKIPPED" and not began, "its `when` is false")
            return None
        if sketch.items is None:
            return self._leaf(sketch, step, scope, item, route)
        source = scope[sketch.items][1] if isinstance(sketch.items, str) else {"list": sketch.items}
        if source is None:
            return self._fell_short(sketch, step, route)
        return self._fan_out(sketch, step, scope, source["list"], route)

    def _fan_out(self, sketch, step, scope, items, route):
        self._untolerated = 0
        outputs = [self._item(sketch, step, f"{step.id}[{it}]", scope, {"item": it}, route) for it in items]
        tolerated = sum(self._setbacks.of[f"{step.task_id}[{it}]"].tolerated for it in items)
        room = int(sketch.options.get("tolerate", 0) * len(items)) - tolerated
        self._demand(step, room == 0 if self._untolerated else room >= 0, f"it tolerated {tolerated} failures")
        if step.state == "CANCELLED":
            return None
        if self._past(step).given_up:
            return self._fell_short(sketch, step, route)
        if step.state == "SKIPPED":
            self._demand(step, "tolerate" in sketch.options and self._untolerated, "no item too many failed")
            return self._dropped.append(step)
        if step.state != "FAILED":
            self._compare(step, outputs)
        return outputs

    def _item(self, sketch, fan_out, step_id, scope, item, route):
        step = self._steps.get(step_id)
        is_moot = self._is_moot(step, fan_out.id)
        if not sketch.members:
            return None if is_moot else self._leaf(sketch, step, scope, item, route)
        output = self._group(sketch.members, f"{step_id}.", scope, item, route) if step else None
        if not is_moot and (self._past(step).tolerated or self._past(step).given_up):
            return self._fell_short(sketch, step, route)
        return output

    def _leaf(self, sketch, step, scope, item, route):
        data = {"script": sketch.script.name, **{name: scope[name][1] for name in sketch.reads}, **item}
        output, is_doomed = self._work(sketch, data)
        is_rejected = not all(passes(output) for _, passes in sketch.checks)
        if step.state in ("FAILED", "SKIPPED"):
            drafts = sketch.script.drafts
            is_rejected |= len(drafts) >= sketch.options.get("max_rounds", 1) or len(set(drafts)) < len(drafts)
            self._demand(step, is_doomed or is_rejected or self._is_excused(sketch, step), "nothing stood in its way")
            return self._fell_short(sketch, step, route)
        self._demand(step, not is_doomed, "it cannot succeed")
        if sketch.checks and step.state == "DONE":
            self._demand(step, self._person.last_word.get(step.task_id) == "accept", "nobody accepted it")
            if (draft := self.world.artifacts.load(step.output).get("draft")) in sketch.script.drafts:
                output |= {"draft": draft}
        else:
            self._demand(step, not is_rejected, "it cannot pass its checks")
            self._demand(step, step.state == ("VERIFIED" if sketch.checks else "DONE"), "its checks say otherwise")
        self._compare(step, output)
        if "stop" in sketch.options and output["n"] % 3:
            self._stops[step.id] = sketch.options["stop"][0]["fail"], output
        return output

    def _work(self, sketch, data):
        """Its output, and whether it can never give one."""
        script = sketch.script
        if sketch.agent in DOERS:
            is_forbidden = sketch.agent == RISKY and not script.consent
            return script.result(data, self._run_id), is_forbidden or script.is_doomed(data)
        if "form" not in sketch.options:
            return True, not script.verdict
        if script.verdict:
            return {"n": fingerprint(data)}, False
        return {"n": DEFAULT}, sketch.options["fallback"] != "defaults"

    def _fell_short(self, sketch, step, route):
        past, said = self._past(step), self._person.last_word.get(step.task_id)
        if past.given_up:
            said = None
        elif past.unanswered and sketch.options.get("fallback") == "skip":
            said = "skip"
        elif past.unanswered:
            said = "abort" if past.unanswered == "decision" else None
        is_decided = said in ("skip", "abort")
        is_optional = sketch.in_item and sketch.options.get("on_failure") == "continue"
        is_tolerated = "]" in step.id and self._setbacks.of[step.task_id.partition("]")[0] + "]"].tolerated
        if "]" in step.id and not (is_tolerated or is_optional or is_decided):
            self._untolerated += 1
        skips = is_tolerated or (said == "skip" if is_decided else route == "continue")
        self._demand(step, step.state == ("SKIPPED" if skips else "FAILED"), f"the wrong route for {route}, {said}")
        (self._dropped if skips else self._failed).append(step)

    def _is_excused(self, sketch, step):
        helpers = (self._steps[step.helper_id(number + 1)] for number in range(step.helpers))
        past = self._past(step)
        # A timeout that a budget shortened costs no attempt.
        overruns = {epoch for epoch, had in past.timed_out.items() if had == sketch.options.get("timeout")}
        return (
            len(past.wasted | overruns) >= sketch.options["max_attempts"]
            or (not sketch.options.get("repeatable", True) and past.cut_short)
            or past.given_up
            or past.unanswered not in (None, "decision")
            or (past.unanswered and "its outcome is unknown" in step.error)
            or (self.team_changed and any(words in step.error for words in ("capability", "rejected")))
            or any(each.state in ("FAILED", "SKIPPED") and self._is_excused(sketch, each) for each in helpers)
        )
