"""How an attempt ends, once its work has returned or raised."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from waybill.agents.runner.failures import unsuccessful
from waybill.agents.runner.hiding import hidden_within
from waybill.contracts.limits import MAX_SUMMARY_CHARS
from waybill.core.encoding import encode, shorten

if TYPE_CHECKING:  # a runner needs no pydantic
    from waybill.agents.runner.attempt import Attempt
    from waybill.agents.wire import Message
    from waybill.contracts.values import Value


def after_return(attempt: Attempt, output: Any) -> Message:
    """Raises if the output or the files cannot be stored."""
    if attempt.handoff:
        return ("handed_off", *attempt.handoff)
    encoded = encode(hidden_within(output) if attempt.purpose == "check" else output)
    value = attempt.store.keep_json(encoded)
    summary = attempt.summary or _excerpt(value, output, encoded)
    return ("succeeded", value, attempt.written_files(), summary)


def after_error(attempt: Attempt, error: BaseException) -> Message:
    return ("handed_off", *attempt.handoff) if attempt.handoff else unsuccessful(error)


def _excerpt(value: Value, output: Any, encoded: bytes) -> str | None:
    """The summary of an output that is passed by reference, which the orchestrator does not read."""
    if "data" in value:
        return None
    if not isinstance(output, str):
        output = (encoded[: 4 * MAX_SUMMARY_CHARS] + encoded[-4 * MAX_SUMMARY_CHARS :]).decode(errors="ignore")
    return shorten(output, MAX_SUMMARY_CHARS)
