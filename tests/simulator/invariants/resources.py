"""Nothing grows without bound, nothing is left behind, and the receipts add up to what is stored."""

from waybill.contracts import limits

from tests.simulator.clock import finish
from tests.simulator.invariants.base import Checker, Violation


class Bounds(Checker):
    def on_started(self, execution):
        worker, agent = execution.worker, execution.agent
        busy = 1 + sum(each.agent == agent for each in worker.running.values())
        if busy > max(spec.concurrency for spec in worker.protocol.roster.specs[agent].values()):
            raise Violation("slots are bounded", f"{worker} runs {busy} attempts of {agent}")

    def on_commit(self, orchestrator, items, commit):
        if any(step.lane == "mailed" for step in commit.changes.steps.values()):
            query = (
                "SELECT agent, count(*) FROM steps JOIN runs ON runs.project = steps.project AND runs.id = run_id "
                "WHERE lane = 'mailed' GROUP BY agent, driver"
            )
            for agent, mailed in self.world.database.rows(query):
                if mailed > limits.MAILBOX_WINDOW:
                    raise Violation("mailboxes are bounded", f"{agent} has {mailed} unclaimed requests")

    def on_end(self):
        for worker in self.world.workers:
            protocol = worker.protocol
            left = [*protocol.attempts, *protocol._tickets, *worker.running, *worker.awaiting]
            if worker.alive and (left or any(protocol.roster.used.values())):
                raise Violation("a worker keeps nothing", f"{worker} has {left} and uses {protocol.roster.used}")
        for run_id in self.world.outcomes:
            run = self.world.run(run_id)
            for step in self.world.steps(run_id).values():
                if not step.closed or step.lane or step.wake_at or step.question or step.open_children:
                    raise Violation("an ended run is at rest", f"{step}")
            if run.moving or run.asking:
                raise Violation("an ended run is at rest", f"{run}")


class Replay(Checker):
    def on_end(self):
        for run_id in self.world.outcomes:
            if differences := finish(self.world.ledger.audit.compare(run_id)).differences:
                raise Violation("replay equals the stored state", "; ".join(differences))
