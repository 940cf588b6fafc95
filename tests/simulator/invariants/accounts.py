"""What is counted once, however often it is said."""

from collections import Counter, defaultdict

from waybill.contracts.envelope import Done, Failed, Handoff
from waybill.ledger.dead_letters import DeadLetter
from waybill.orchestrator.writer import Incoming, dead_letter

from tests.simulator.invariants.base import Checker, Violation


def _is_genuine(item):
    return isinstance(item, Incoming) and item.speaker.agent in (None, item.report.sender)


class Usage(Checker):
    """A run's usage is what its agents spent, in every execution whose last word reached an orchestrator.

    Any other may be charged, once, what it had reserved or a part of what it spent.
    """

    def __init__(self, world):
        super().__init__(world)
        self._heard = set()
        self._since = {}
        self._forfeited = defaultdict(Counter)  # by run: what attempts had reserved when their driver died

    def on_commit(self, orchestrator, items, commit):
        endings = (item.report for item in items if _is_genuine(item))
        self._heard.update(each.owner_epoch for each in endings if isinstance(each, Done | Failed | Handoff))

    def on_receipt(self, task, receipt):
        if receipt["kind"] == "submitted":  # its id may be that of a pruned run
            self._since[receipt["run_id"]] = len(self.world.executions)
            self._forfeited.pop(receipt["run_id"], None)
        elif receipt["kind"] == "interrupted":
            self._forfeited[receipt["run_id"]].update(receipt["facts"].get("usage"))

    def on_end(self):
        for run_id, first in self._since.items():
            steps, spent = self.world.steps(run_id), Counter(self._forfeited[run_id])
            charges = {int(epoch): charge for step in steps.values() for epoch, charge in step.provisional.items()}
            for execution in self.world.executions[first:]:
                if execution.request.run_id != run_id:
                    continue
                if execution.epoch in self._heard or execution.worker.alive:
                    spent += execution.usage
                    charges.pop(execution.epoch, None)
                elif Counter(charges.get(execution.epoch)) - execution.usage and not execution.request.body.allowance:
                    raise Violation("usage is counted once", f"{execution} is charged more than it spent")
            spent = sum(map(Counter, charges.values()), spent)
            counted = steps[""].usage
            if any(abs(counted.get(unit, 0) - spent[unit]) > 1e-6 for unit in ("calls", "tokens", "cost_usd")):
                raise Violation("usage is counted once", f"run {run_id} spent {dict(spent)}, and has {counted}")


class Inbox(Checker):
    def __init__(self, world):
        super().__init__(world)
        self._payloads = {}
        self._news = Counter()  # by epoch: the messages of the present commit that had not come before

    def on_inbox_pruned(self):
        self._payloads.clear()

    def on_commit(self, orchestrator, items, commit):
        self._news.clear()
        for place, item in enumerate(items):
            if isinstance(item, DeadLetter):
                self._demand_letter(item)
            elif not isinstance(item, Incoming):
                continue
            elif not _is_genuine(item):
                self._demand_letter(dead_letter(item, "its sender is forged", 0))
            elif self._payloads.get(item.report.message_id, item.payload) != item.payload:
                self._demand_letter(dead_letter(item, "its id came before with another payload", 0))
            elif place not in commit.refusals:
                self._news[item.report.owner_epoch] += item.report.message_id not in self._payloads
                self._payloads[item.report.message_id] = item.payload

    def _demand_letter(self, letter):
        if not self.world.database.rows("SELECT 1 FROM dead_letters WHERE id = ?", letter.id):
            raise Violation("a bad message is a dead letter", f"{letter.reason}: {letter.message[:300]}")

    def on_receipt(self, task, receipt):
        if receipt["kind"] == "late":
            self._news[receipt["owner_epoch"]] -= 1
            if self._news[receipt["owner_epoch"]] < 0:
                raise Violation("a message is recorded once", f"{task} took a repeat for news: {receipt['facts']}")
