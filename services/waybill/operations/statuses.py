"""Errors as HTTP statuses, and back."""

from waybill.contracts.errors import (
    Conflict,
    Denied,
    NotFound,
    Refused,
    TooFast,
    Unauthenticated,
    Unavailable,
    WaybillError,
)

PROJECT_HEADER = "Waybill-Project"
ERRORS: dict[int, type[WaybillError]] = {
    401: Unauthenticated,
    403: Denied,
    404: NotFound,
    409: Conflict,
    400: Refused,
    429: TooFast,
    503: Unavailable,
}


def status_of(error: WaybillError) -> int:
    return next((status for status, kind in ERRORS.items() if isinstance(error, kind)), 400)


def error_of(status: int, message: str, rule: str = "") -> WaybillError:
    """502 and 504 come from a proxy whose orchestrator is away."""
    kind = Unavailable if status in (502, 504) else ERRORS.get(status, Refused)
    return kind(message, rule) if issubclass(kind, Denied) else kind(message)
