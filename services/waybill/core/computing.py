"""Work on values happens in the transaction while they and the work are small, and otherwise outside it."""

from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar, cast

from pydantic_core import from_json

from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_INLINE_BYTES
from waybill.contracts.values import Value, Values
from waybill.core.encoding import encode
from waybill.core.schema_sizes import is_quick
from waybill.core.schemas import schema_findings
from waybill.core.state import Step
from waybill.core.turn import Computation, Turn

T = TypeVar("T")

REDO_SECONDS = 10.0  # if the orchestrator that took a computation dies, the step's timer starts it again


class Deferred(Exception):
    """The step goes on when its `Computed` event arrives."""


class TooLarge(Exception):
    """For the transaction. The work is done again outside it."""


class _InlineValues:
    def load(self, value: Value) -> Any:
        if "data" not in value:
            raise TooLarge
        return value["data"]  # type: ignore[typeddict-item]

    def open(self, sha256: str) -> BinaryIO:
        raise TooLarge

    def keep(self, data: Any, *, by_reference: bool = False) -> Value:
        if by_reference or len(encoded := encode(data)) > MAX_INLINE_BYTES:
            raise TooLarge
        return {"data": from_json(encoded)}

    def mismatches(self, schema: dict[str, Any], value: Value) -> list[str]:
        data = self.load(value)
        if not is_quick(schema, len(encode(data))):
            raise TooLarge
        return schema_findings(schema, data)


_INLINE = _InlineValues()


def is_in_commit(values: Values) -> bool:
    return values is _INLINE


def compute(turn: Turn, step: Step, stage: str, work: Callable[[Values], T]) -> T:
    """The result of `work`, which must read nothing that can change. Raises Deferred, or its StepError."""
    label = f"{stage} {turn.state.runs[step.run_id].version}.{step.dispatch}"
    if (step.task_id, label) in turn.results:
        result = turn.results.pop((step.task_id, label))
        if isinstance(result, StepError):
            raise result
        return cast(T, result)
    try:
        return work(_INLINE)
    except TooLarge:
        turn.computations.append(Computation(step.task_id, label, work))
        turn.record(step, "computing", computing=label, wake_at=turn.now + REDO_SECONDS)
        raise Deferred from None
