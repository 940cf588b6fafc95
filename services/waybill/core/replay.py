"""State from receipts alone, with no side effect."""

from msgspec import DecodeError, json

from waybill.contracts.errors import WaybillError
from waybill.contracts.receipt import Receipt
from waybill.core.lifecycle import Forbidden, apply, chain
from waybill.core.slice import Slice
from waybill.core.turn import Changes, StoredReceipt

_read = json.Decoder(Receipt).decode


class BrokenChain(WaybillError):
    """Receipts were altered, or some are missing."""


class Replay:
    """Takes one run's receipts, in order."""

    def __init__(self, run_id: str) -> None:
        self.run_id = run_id
        self.plans: dict[str, object] = {}
        self._state = Slice(project="")

    @property
    def seq(self) -> int:
        return self._state.runs[self.run_id].seq if self._state.runs else 0

    def add(self, stored: StoredReceipt) -> None:
        previous = self._state.runs[self.run_id].hash if self.seq else ""
        if stored.seq != self.seq + 1:
            raise BrokenChain(f"receipt {self.seq + 1} of run {self.run_id} is missing")
        if chain(previous, stored.body) != stored.hash:
            raise BrokenChain(f"receipt {stored.seq} of run {self.run_id} does not match its hash")
        try:
            receipt = _read(stored.body)
            apply(self._state, receipt, stored.body)
        except (DecodeError, Forbidden) as error:
            raise BrokenChain(f"receipt {stored.seq} of run {self.run_id} cannot be applied: {error}") from None
        if "plan" in receipt.facts:
            self.plans[receipt.facts["run"]["plan_hash"]] = receipt.facts["plan"]

    def result(self) -> Changes:
        state = self._state
        return Changes(
            runs=state.runs,
            steps={task: step for task, step in state.steps.items() if step},
            calls={key: record for key, record in state.calls.items() if record and key[0]},
        )
