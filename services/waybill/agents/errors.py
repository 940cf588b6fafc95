"""The exceptions that an agent's code raises or catches."""

from waybill.contracts.limits import MAX_PAUSE_SECONDS


class Transient(Exception):
    """The attempt failed for a passing reason. The step is retried, up to its `max_attempts`.

    With `retry_after`, the agent pauses for that many seconds on every worker, and the attempt does not count.
    """

    retry_after: float | None = None

    def __init__(self, *message: object, retry_after: float | None = None) -> None:
        super().__init__(*message)
        if retry_after is not None:
            try:
                self.retry_after = min(max(0.0, float(retry_after)), MAX_PAUSE_SECONDS)
            except (TypeError, ValueError):
                raise ValueError(f"retry_after is a number of seconds, not {retry_after!r}") from None


class NoEffect(Transient):
    """Raised by an effect's action to promise that nothing happened, so that it may safely run again."""


class DelegationFailed(Exception):
    """A child step failed, or a question was denied or not answered in time."""

    def __init__(self, agent: str, error: str) -> None:
        super().__init__(agent, error)
        self.agent = agent
        self.error = error

    def __str__(self) -> str:
        return f"agent {self.agent!r} failed: {self.error}"


class Stopped(BaseException):
    """Raised by `ctx` in an in-process agent whose attempt is over: timed out, cancelled, or set aside to wait."""


class HandingOff(BaseException):
    """Unwinds the function after `ctx.handoff`."""
