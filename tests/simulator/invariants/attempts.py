"""States, grants and results."""

from typing import NamedTuple

from pydantic_core import from_json
from waybill.contracts.envelope import Grant, Request
from waybill.core.commands import Replan, Say

from tests.simulator.invariants.base import Checker, Violation

# Written out again, so that a mistake in the product's table does not excuse itself.
COMES_AFTER = {
    "REQUESTED": {"PENDING"},
    "ACKNOWLEDGED": {"REQUESTED"},
    "WORKING": {"ACKNOWLEDGED"},
    "DONE": {"WORKING"},
    "VERIFIED": {"DONE"},
}


class States(Checker):
    def __init__(self, world):
        super().__init__(world)
        self.states, self.agents, self.evidence, self.closed = {}, {}, {}, set()
        self._replanned = set()
        self._outputs = {}  # the last of each task
        self._results = set()  # every output that a run has had

    def on_commit(self, orchestrator, items, commit):
        self._replanned |= {it.run_id for it in items if isinstance(it, Replan | Say)}
        self._replanned |= {run.id for run in commit.changes.runs.values() if self.world.graphs[run.id].plan.ask}

    def _is_kept(self, task, receipt, old):
        """An earlier version's result, a form's defaults, or an output that its decider accepted."""
        output = receipt["changes"].get("output")
        if old == "PENDING":
            return receipt["run_id"] in self._replanned and (receipt["run_id"], repr(output)) in self._results
        return old == "BLOCKED" and output is None and self._outputs.get(task) is not None

    def on_receipt(self, task, receipt):
        changes, new, old = receipt["changes"], receipt["state"], self.states.get(task)
        if receipt["kind"] in ("created", "submitted"):
            self.closed.discard(task)
            self.agents[task] = self.evidence[task] = self._outputs[task] = None
        if new == "SUPERSEDED" and receipt["run_id"] in self._replanned:
            self.closed.discard(task)
        if task in self.closed and (new or changes):
            raise Violation("a final state stands", f"{task} is {old}, and was changed by {receipt}")
        agent = self.agents[task] = changes.get("agent", self.agents[task])
        by_group = agent is None and (old, new) == ("PENDING", "WORKING")
        by_person = receipt["actor"] == "user" and (old, new) == ("BLOCKED", "ACKNOWLEDGED")
        is_kept = new == "DONE" and self._is_kept(task, receipt, old)
        if "output" in changes:
            self._outputs[task] = changes["output"]
            self._results.add((receipt["run_id"], repr(changes["output"])))
        if new in COMES_AFTER and old not in COMES_AFTER[new] and not (by_group or by_person or is_kept):
            raise Violation("no skipped state", f"{task} went from {old} to {new}")
        if new == "ACKNOWLEDGED" and not by_person and not receipt["actor"].startswith(f"{agent}@"):
            raise Violation("only the receiver acknowledges", f"{receipt['actor']} did, for {task} of {agent}")
        evidence = self.evidence[task] = changes.get("evidence", self.evidence[task])
        if new == "VERIFIED" and (not evidence or any(not it["passed"] or it["by"] == agent for it in evidence)):
            raise Violation("verified by another", f"{task} of {agent} has the evidence {evidence}")
        self.states[task] = new or old
        if changes.get("closed"):
            self.closed.add(task)


class Granted(NamedTuple):
    task: str
    worker: str
    at: float


class Attempts(Checker):
    def __init__(self, world):
        super().__init__(world)
        self.grants = {}  # by epoch
        self.open = {}  # the epoch, by task
        self.executions = {}  # by epoch
        self._told = set()
        self._finished = set()
        self._cancelled = set()

    def on_receipt(self, task, receipt):
        changes, kind = receipt["changes"], receipt["kind"]
        if kind in ("submitted", "reopened"):
            self._cancelled.discard(receipt["run_id"])
        if kind in ("created", "retry", "sent_back"):  # a result that failed its check is set aside
            self._finished.discard(task)
        if receipt["step_id"] is None and changes.get("stopping") == "CANCELLED":
            self._cancelled.add(receipt["run_id"])
        if changes.get("lane") in ("mailed", "owned") and receipt["run_id"] in self._cancelled:
            raise Violation("nothing is granted after a cancel", f"{task} was {kind}")
        if changes.get("lane") == "owned":
            self._grant(task, changes["epoch"], changes["owner"])
        if receipt["state"] == "DONE" and "@" in receipt["actor"]:
            self._accept_result(task, receipt)
        if changes.get("lane", "owned") != "owned":
            self.open.pop(task, None)

    def _grant(self, task, epoch, worker):
        if task in self.open:
            raise Violation("one owner", f"{task} was granted under {epoch} while {self.open[task]} was open")
        if epoch <= next(reversed(self.grants), 0):
            raise Violation("epochs rise", f"{task} was granted under {epoch}")
        self.grants[epoch] = Granted(task, worker, self.world.clock.awake)
        self.open[task] = epoch

    def _accept_result(self, task, receipt):
        execution = self.executions.get(self.open.get(task))
        if execution is None or execution.ending != "done" or execution.output != receipt["changes"]["output"]:
            raise Violation("no result from a closed attempt", f"the result of {task} is not that of {execution}")
        if task in self._finished:
            raise Violation("one result for each step", f"{task} has a second, from {execution}")
        self._finished.add(task)

    def on_order(self, worker, order):
        if isinstance(order, Grant | Request):
            self._told.add((worker.name, order.owner_epoch))

    def on_started(self, execution):
        epoch, worker = execution.epoch, execution.worker.name
        if epoch in self.executions:
            raise Violation("an attempt starts at most once", f"{execution} started again")
        if self.grants.get(epoch, ())[:2] != (execution.task_id, worker) or (worker, epoch) not in self._told:
            raise Violation("work starts only on a grant", f"{execution} has none")
        self.executions[epoch] = execution


class Capabilities(Checker):
    def on_commit(self, orchestrator, items, commit):
        team = orchestrator.team or self.world.team
        for stored in commit.changes.receipts:
            if b'"lane":"owned"' in stored.body:
                step = commit.changes.steps[f"{stored.run_id}/{from_json(stored.body)['step_id']}"]
                if step.lane == "owned" and step.role in ("step", "item"):
                    needed = self.world.graphs[step.run_id].nodes[step.node].spec.requires
                    if not set(needed) <= set(team.agents[step.agent].capabilities):
                        raise Violation("no grant without the capability", f"{step.task_id} went to {step.actor}")
