"""From an exception to an outcome that a person can read."""

import os
from pathlib import Path
from traceback import StackSummary, TracebackException

from waybill.agents.errors import Transient
from waybill.agents.runner.hiding import hidden
from waybill.agents.wire import Message
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_ERROR_CHARS
from waybill.core.encoding import shorten

_STANDARD = Path(os.__file__).parent
_NOT_THE_USERS = (f"{Path(__file__).parents[2]}/", f"{_STANDARD}/asyncio/", f"{_STANDARD}/importlib/", "<frozen ")


class Failure(StepError):
    """A failure whose reason and words are already known."""

    def __init__(self, reason: str, text: str) -> None:
        super().__init__(text)
        self.reason = reason


def unsuccessful(error: BaseException) -> Message:
    reason = error.reason if isinstance(error, Failure) else "transient" if _is_transient(error) else "error"
    return ("unsuccessful", reason, describe(error), _pause(error))


def describe(error: BaseException) -> str:
    """The type and message first, since that is all that a one-line view shows."""
    if isinstance(error, StepError):
        return shorten(hidden(str(error)), MAX_ERROR_CHARS)
    report = TracebackException.from_exception(error)
    _keep_user_frames(report)
    own_lines = list(report.format_exception_only())
    lines = list(report.format())
    if lines[-len(own_lines) :] == own_lines:
        del lines[-len(own_lines) :]
    headline = sorted(own_lines, key=lambda line: line.startswith(" "))  # a SyntaxError starts with its place
    text = "".join([*headline, *lines]).removeprefix("waybill.agents.errors.")
    return shorten(hidden(text.rstrip()), MAX_ERROR_CHARS)


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(_is_transient, error.exceptions))
    return isinstance(error, Transient)


def _pause(error: BaseException) -> float | None:
    if isinstance(error, BaseExceptionGroup):
        return max((seconds for seconds in map(_pause, error.exceptions) if seconds is not None), default=None)
    return error.retry_after if isinstance(error, Transient) else None


def _keep_user_frames(report: TracebackException) -> None:
    reports = [report]
    while reports:
        each = reports.pop()
        each.stack = StackSummary.from_list([at for at in each.stack if not at.filename.startswith(_NOT_THE_USERS)])
        reports.extend(filter(None, [each.__cause__, each.__context__, *(each.exceptions or [])]))
