"""What befell each step, as the oracle needs to know it. Whether each was right is another checker's matter."""

from collections import defaultdict
from dataclasses import dataclass, field

from waybill.core.commands import Cancel

from tests.simulator.invariants.tree import is_silence
from tests.simulator.sketches import JUDGE

BEGINNINGS = ("queued", "requested", "split")


@dataclass
class Past:
    """Of one step, since a plan version last made it."""

    began: int | None = None
    closed: int | None = None
    wasted: set = field(default_factory=set)  # epochs
    timed_out: dict = field(default_factory=dict)  # the seconds that each had, by epoch
    cut_short: bool = False
    unanswered: str | None = None  # the role of its question, or of its own step, that timed out
    given_up: bool = False  # on its budget
    tolerated: bool = False


class Setbacks:
    def __init__(self, tree, person):
        self.of = defaultdict(Past)
        self.cancelled = set()
        self._tree = tree
        self._person = person

    def on_commit(self, orchestrator, items, commit):
        cancels = (it for place, it in enumerate(items) if isinstance(it, Cancel) and place not in commit.refusals)
        self.cancelled.update(each.run_id for each in cancels)

    def on_ended(self, execution):
        if execution.ending == "transient" and execution.retry_after is None:
            self.of[execution.task_id].wasted.add(execution.epoch)
        elif execution.ending == "timeout":
            self.of[execution.task_id].timed_out[execution.epoch] = execution.timeout_seconds

    def on_receipt(self, task, receipt):
        kind, changes, known = receipt["kind"], receipt["changes"], self._tree[task]
        if kind in ("created", "replanned"):
            self.of.pop(task, None)
        past = self.of[task]
        if kind == "replanned":
            self.cancelled.discard(receipt["run_id"])
        elif kind in ("lease_expired", "timed_out"):
            past.wasted.add(receipt["owner_epoch"])
        elif kind == "tolerated":
            self.of[f"{receipt['run_id']}/{receipt['facts']['item']}"].tolerated = True
        elif kind in BEGINNINGS:
            past.began = past.began or receipt["seq"]
        past.given_up |= kind == "gave_up"
        past.cut_short |= kind in ("lease_expired", "interrupted") or bool(changes.get("wants"))
        past.cut_short |= receipt["facts"].get("reason") in ("stopped", "timeout", "exhausted")
        past.cut_short |= kind == "escalated" and "earlier plan version" in changes["error"]
        if changes.get("closed"):
            past.closed = receipt["seq"]
        if is_silence(known, receipt) and known.role != "budget":
            is_own = known.role in ("step", "item", "delegate")
            self.of[task if is_own else known.parent.task].unanswered = known.role
        if known.role == "decision" and receipt["state"] == "DONE" and receipt["actor"].startswith(f"{JUDGE}@"):
            self._person.last_word[known.parent.task] = changes["output"]["data"]
            self._tree.world.emit("path", "agent decides")
