"""The exceptions that an agent's code raises or catches."""


class Transient(Exception):
    """The attempt failed for a passing reason. The step is retried, up to its `max_attempts`."""


class NoEffect(Transient):
    """Raised by an effect's action to promise that nothing happened, so that it may safely run again."""


class DelegationFailed(Exception):
    """A child step failed."""

    def __init__(self, agent: str, error: str) -> None:
        super().__init__(agent, error)
        self.agent = agent
        self.error = error

    def __str__(self) -> str:
        return f"agent {self.agent!r} failed: {self.error}"


class HandingOff(BaseException):
    """Unwinds the function after `ctx.handoff`."""
