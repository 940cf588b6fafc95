"""An envelope's ids, as the fields of a log line."""

from typing import Any

from waybill.contracts.envelope import Header
from waybill.contracts.wire import Opened, unpack
from waybill.logs import log


def ids_of(envelope: Header) -> dict[str, Any]:
    ids = {
        "kind": getattr(envelope, "kind", None),
        "project": envelope.project,
        "message_id": envelope.message_id,
        "task_id": envelope.task_id,
        "run_id": envelope.run_id,
        "step_id": envelope.step_id,
        "correlation_id": envelope.correlation_id,
        "causation_id": envelope.causation_id,
        "owner_epoch": envelope.owner_epoch,
        "trace_id": envelope.traceparent and envelope.traceparent[3:35],
    }
    return {name: value for name, value in ids.items() if value is not None}


def ids_in(message: bytes) -> dict[str, Any]:
    """Those of its first envelope that can be read, if it has one."""
    return next((ids_of(item.envelope) for item in unpack(message) if isinstance(item, Opened)), {})


def log_envelope(event: str, envelope: Header) -> None:
    """Never its body or its token."""
    log().debug(event, sender=envelope.sender, recipient=envelope.recipient, **ids_of(envelope))


def log_message(event: str, message: bytes) -> None:
    for item in unpack(message):
        if isinstance(item, Opened):
            log_envelope(event, item.envelope)
