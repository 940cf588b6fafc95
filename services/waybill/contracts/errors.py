"""Errors whose message is written for the user."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


class WaybillError(Exception):
    """Says what failed, with which value, and what to do."""


class Refused(WaybillError):
    """The request is wrong, and nothing was changed."""


class NotFound(Refused):
    """The request names something that does not exist."""


class Conflict(Refused):
    """The request disagrees with what is already stored."""


class Denied(Refused):
    """The caller may not do this, by the named rule."""

    def __init__(self, message: str, rule: str = "") -> None:
        super().__init__(message)
        self.rule = rule


class Unauthenticated(Denied):
    """The token is missing, wrong, revoked or expired."""


class Unavailable(WaybillError):
    """A server cannot be reached; the same request may work later."""


class TooFast(Unavailable):
    """The caller is past its limit on requests; the same one will work in a moment."""


class StepError(WaybillError):
    """Fails the one step that met it."""


@dataclass(frozen=True)
class Problem:
    """One fault in a plan or team, at a path such as ("steps", 2, "agent")."""

    path: tuple[str | int, ...]
    message: str

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.path))}: {self.message}" if self.path else self.message


class Invalid(Refused):
    """A plan or team with faults."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(map(str, self.problems)))


def nearest(word: str, known: Iterable[str]) -> str:
    """The tail of a message about an unknown name: the nearest spelling, or else the choices."""
    choices = sorted(known)
    if close := get_close_matches(word, choices, n=1):
        return f"; did you mean {close[0]!r}?"
    if not choices:
        return ""
    return f"; known: {', '.join(choices[:12])}{', …' if len(choices) > 12 else ''}"
