"""Approvals, waits and review rounds."""

import json
from collections import defaultdict

from waybill.core.commands import Answer

from tests.simulator.invariants.base import Violation
from tests.simulator.invariants.tree import TreeChecker, is_silence

WEEK_SECONDS = 7 * 86400


class Approvals(TreeChecker):
    """A risky agent starts only on an input, and in a round, that a person was shown and approved."""

    def __init__(self, world, tree):
        super().__init__(world, tree)
        self._shown = {}
        self._approved = defaultdict(list)

    def on_receipt(self, task, receipt):
        if receipt["kind"] == "asked" and self.tree[task].role == "approval":
            self._shown[task] = receipt["changes"]["question"]["text"]

    def on_commit(self, orchestrator, items, commit):
        for place, item in enumerate(items):
            is_approval = isinstance(item, Answer) and item.text == "approve" and place not in commit.refusals
            if is_approval and (task := f"{item.run_id}/{item.step_id}") in self._shown:
                self._approved[self.tree[task].parent.task].append(self._shown[task])

    def on_started(self, execution):
        team, body, given = self.world.team, execution.request.body, execution.request.input_ref
        if body.function or set(team.agents[execution.agent].capabilities).isdisjoint(team.policy.approve):
            return
        self.world.emit("path", "risky start")
        when = f"again, in round {body.review.round}." if body.review else "about to run."
        for lead, _, shown in (text.partition("\nInput: ") for text in self._approved[execution.task_id]):
            is_same = (
                given.get("sha256", "none") in shown if shown[0] == "(" else json.loads(shown) == given.get("data")
            )
            if is_same and when in lead and execution.agent in lead:
                return
        raise Violation("no risky start without approval", f"{execution}")


class Waits(TreeChecker):
    """A question stands for its whole time, and only an answer settles it before."""

    def __init__(self, world, tree):
        super().__init__(world, tree)
        self._deadlines = {}
        self._answers = []
        self._abandoned = set()  # holders whose budget a person, or silence, has given up

    def on_commit(self, orchestrator, items, commit):
        self._answers = [item.text for item in items if isinstance(item, Answer)]

    def on_receipt(self, task, receipt):
        step, kind, now = self.tree[task], receipt["kind"], self.world.clock.time()
        if kind == "asked":
            spec = step.node.spec
            self._deadlines[step] = now + (spec.wait_timeout or (step.is_planned and spec.timeout) or WEEK_SECONDS)
        elif kind == "answered" and not self._answers:
            raise Violation("silence never answers", task)
        elif is_silence(step, receipt):
            self.world.emit("path", f"nobody answers {step.role}")
            if now < self._deadlines[step]:
                raise Violation("a wait lasts its time", f"{task} gave up {self._deadlines[step] - now:.2f} s early")
            self._abandoned.add(step.parent if step.role == "budget" else None)
        elif kind == "gave_up" and "abort" not in self._answers and step not in self._abandoned:
            raise Violation("an exhausted budget waits for a person", task)


class Rounds(TreeChecker):
    def __init__(self, world, tree):
        super().__init__(world, tree)
        self._outputs = defaultdict(list)  # of each round
        self._verdicts = {}
        self._previous = {}  # what the attempt of each epoch should be told that it gave before

    def on_receipt(self, task, receipt):
        step, kind, changes = self.tree[task], receipt["kind"], receipt["changes"]
        if not (step.is_planned and step.node.spec.accept):
            return
        outputs = self._outputs[step]
        if kind == "done" and changes.get("output"):
            if outputs and receipt["actor"] == "orchestrator":
                raise Violation("a step that is sent back runs", task)
            outputs.append(changes["output"])
        elif kind == "checked":
            self._verdicts[step] = changes["evidence"][-1]["passed"]
        elif kind == "sent_back":
            if self._verdicts[step] or len(outputs) >= step.node.spec.max_rounds or outputs[-2:-1] == outputs[-1:]:
                raise Violation("rounds are bounded", f"{task} was sent back after {outputs!s:.300}")
        elif changes.get("lane") == "owned":
            self._previous[step.epoch] = outputs[-1] if outputs else None

    def on_started(self, execution):
        review, previous = execution.request.body.review, self._previous.get(execution.epoch)
        if (review and review.previous) != previous or (review and not review.findings):
            raise Violation("a round is told what was wrong", f"{execution} got {review!s:.300}")
