"""Times model and tool calls for the run's trace. The worker exports them, so a runner needs no exporter or login."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from waybill.agents.runner.attempt import Attempt
from waybill.contracts.errors import StepError
from waybill.telemetry.gen_ai import Named


class Timing:
    def __init__(self, attempt: Attempt, named: Named, began: float | None = None) -> None:
        self._attempt = attempt
        self._name, self.attributes = named
        self._began = began or time.monotonic()
        self.error: str | None = None

    def end(self, error: str | None = None) -> None:
        if self._attempt.terms.get("traced"):
            seconds = time.monotonic() - self._began
            with suppress(StepError):  # the attempt has ended
                self._attempt.tell("span", self._name, seconds, self.attributes, error or self.error)


@contextmanager
def timed(attempt: Attempt, named: Named) -> Iterator[Timing]:
    timing = Timing(attempt, named)
    try:
        yield timing
    except Exception as error:
        timing.error = type(error).__name__
        raise
    finally:
        timing.end()
