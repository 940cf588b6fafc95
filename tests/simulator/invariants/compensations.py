"""What is undone."""

from collections import defaultdict

from tests.simulator.invariants.base import Checker, Violation


class Compensations(Checker):
    """An aborted run undoes what it made, once, or names what it left. No other run undoes anything."""

    def __init__(self, world):
        super().__init__(world)
        self._aborting = set()
        self._errors = defaultdict(str)  # of all of a run's aborts

    def on_undone(self, key):
        if key not in self.world.outside.standing and "idempotent" not in key:
            raise Violation("no effect is undone twice", key)

    def on_receipt(self, task, receipt):
        run_id, changes = receipt["run_id"], receipt["changes"]
        if receipt["step_id"] is None:
            self._errors[run_id] += changes.get("error") or ""
            if "stopping" in changes:
                (self._aborting.add if changes["stopping"] == "FAILED" else self._aborting.discard)(run_id)
        elif changes.get("role") == "compensation" and run_id not in self._aborting:
            raise Violation("only an aborted run compensates", task)

    def on_end(self):
        for run_id, outcome in self.world.outcomes.items():
            for key in sorted(self.world.outside.standing) if outcome == "FAILED" else ():
                if not (key.endswith("undoable") and key.startswith((f"{run_id}.", f"{run_id}-"))):
                    continue
                # A lost worker that wakes may repeat an idempotent effect at any time; only the target can fence it.
                if ("undone", key) not in self.world.outside.history and key not in self._errors[run_id]:
                    raise Violation("an aborted run undoes its effects or names them", key)
