"""An orchestrator's cache changes nothing but its speed."""

from collections import Counter

from pydantic_core import from_json

from tests.simulator.clock import finish
from tests.simulator.invariants.base import Checker, Violation


def _gist(commit, now):
    """Waiting for rows reorders rules, so numbers and the choice among equals may differ.

    So may how far paged work gets in one commit: a commit that leaves a page for later has no gist.
    """
    if any(step.wake_at == now for step in commit.changes.steps.values()):
        return None
    receipts = (from_json(stored.body) for stored in commit.changes.receipts)
    moves = Counter((each["kind"], each["state"]) for each in receipts if each["state"])
    if any(step.lane == "queued" for step in commit.changes.steps.values()):
        del moves["requested", "REQUESTED"]  # how many fit in a mailbox depends on which of the equals is first
    ends = {task: (step.state, step.output) for task, step in commit.changes.steps.items() if step.closed}
    return moves, ends, {place: str(refusal) for place, refusal in commit.refusals.items()}


class ColdCache(Checker):
    """Before a commit of one event, a new writer decides the same event, and is rolled back."""

    def __init__(self, world):
        super().__init__(world)
        self._cold = None

    def on_deciding(self, orchestrator, items):
        self._cold = None
        if len(items) == 1 and orchestrator.writer.last_turn:
            with self.world.database.rolling_back():
                now = self.world.clock.time()
                self._cold = _gist(finish(orchestrator.new_writer("cold").commit(items, now)), now)

    def on_commit(self, orchestrator, items, commit):
        if self._cold is not None and (warm := _gist(commit, self.world.clock.time())) is not None:
            self.world.emit("path", "cold cache compared")
            if self._cold != warm:
                raise Violation("a cold cache decides as a warm one", f"cold: {self._cold}; warm: {warm}")
