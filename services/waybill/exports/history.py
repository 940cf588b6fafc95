"""What a run's receipts say, gathered one line at a time."""

from typing import Any, NamedTuple

from pydantic_core import from_json

from waybill.contracts.team import USER
from waybill.core.replay import BrokenChain, Replay
from waybill.core.state import CallRecord, Run, Step
from waybill.exports.layout import stored_in
from waybill.exports.references import references


class Artifact(NamedTuple):
    step_id: str
    label: str
    is_certain: bool


class History:
    def __init__(self, run_id: str) -> None:
        self.plans: list[Any] = []  # one for each version
        self.artifacts: dict[str, Artifact] = {}  # by hash, as each was first named
        self.actions: list[dict[str, Any]] = []  # people's receipts
        self._replay = Replay(run_id)

    @property
    def count(self) -> int:
        return self._replay.seq

    @property
    def run(self) -> Run:
        return self._replay.result().runs[self._replay.run_id]

    @property
    def steps(self) -> list[Step]:
        """The root first, and each step's children after it."""
        steps = sorted(self._replay.result().steps.values(), key=lambda step: step.position)
        places: dict[str | None, tuple[int, ...]] = {None: ()}
        for step in steps:
            places[step.id] = (*places[step.parent], step.position)
        return sorted(steps, key=lambda step: places[step.id])

    @property
    def calls(self) -> list[CallRecord]:
        return list(self._replay.result().calls.values())

    def add(self, line: bytes) -> None:
        """Raises BrokenChain unless it is the next receipt."""
        seq = self.count + 1
        try:
            stored, receipt = stored_in(line, self._replay.run_id, seq), from_json(line)
        except ValueError:
            stored = None
        if stored is None:
            raise BrokenChain(f"what stands in the place of receipt {seq} is not a receipt as it was exported")
        if receipt.get("seq") != seq:
            raise BrokenChain(f"receipt {seq} is missing or out of order: receipt {receipt.get('seq')!a} has its place")
        if receipt.get("run_id") != stored.run_id:
            raise BrokenChain(f"receipt {seq} is not of run {stored.run_id}")
        self._replay.add(stored)
        self._note(receipt)

    def _note(self, receipt: dict[str, Any]) -> None:
        if "plan" in receipt["facts"]:
            self.plans.append(receipt["facts"]["plan"])
        if receipt["actor"].partition(":")[0] in (USER, "token") and receipt["kind"] != "answered":
            self.actions.append(receipt)
        for named in (*references(receipt["changes"]), *references(receipt["facts"])):
            is_certain = named.is_certain or self._is_file_input(named.path)
            known = self.artifacts.get(named.sha256)
            if known is None or (is_certain and not known.is_certain):
                self.artifacts[named.sha256] = Artifact(receipt["step_id"] or "", "/".join(named.path), is_certain)

    def _is_file_input(self, path: tuple[str, ...]) -> bool:
        match path:
            case ("inputs", name, "data"):
                return bool(self.plans[-1].get("inputs", {}).get(name, {}).get("type") == "file")
        return False
