"""How an attempt ends, once its work has returned or raised."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from waybill.agents.runner.failures import unsuccessful
from waybill.agents.runner.hiding import hidden_within
from waybill.contracts.limits import MAX_SUMMARY_CHARS
from waybill.core.encoding import shorten

if TYPE_CHECKING:  # a runner needs no pydantic
    from waybill.agents.runner.attempt import Attempt
    from waybill.agents.wire import Message
    from waybill.artifacts.folder import ArtifactFolder
    from waybill.contracts.values import Value


def after_return(attempt: Attempt, output: Any) -> Message:
    """Raises if the output or the files cannot be stored."""
    if attempt.handoff:
        return ("handed_off", *attempt.handoff)
    value = attempt.store.keep(hidden_within(output) if attempt.purpose == "check" else output)
    summary = attempt.summary or _excerpt(attempt.store, value, output)
    return ("succeeded", value, attempt.written_files(), summary)


def after_error(attempt: Attempt, error: BaseException) -> Message:
    return ("handed_off", *attempt.handoff) if attempt.handoff else unsuccessful(error)


def _excerpt(store: ArtifactFolder, value: Value, output: Any) -> str | None:
    """The summary of an output that is passed by reference, which the orchestrator does not read."""
    if "data" in value:
        return None
    if not isinstance(output, str):
        with (store.root / value["sha256"]).open("rb") as file:
            start = file.read(4 * MAX_SUMMARY_CHARS)
            file.seek(-4 * MAX_SUMMARY_CHARS, os.SEEK_END)
            output = (start + file.read()).decode(errors="ignore")
    return shorten(output, MAX_SUMMARY_CHARS)
