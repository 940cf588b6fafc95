"""Spans as plain data, and whether the environment asks for them."""

import os
import re
from functools import cache
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from waybill.extras import has_extra, how_to_install
from waybill.logs import log

if TYPE_CHECKING:
    from waybill.telemetry.exporting import Exporter

_SAMPLED = re.compile(r"00-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f][13579bdf]")


class Span(NamedTuple):
    trace_id: str
    id: str
    parent_id: str | None
    name: str
    kind: Literal["INTERNAL", "PRODUCER", "CONSUMER", "CLIENT"]
    began_at: float
    ended_at: float
    attributes: dict[str, Any]
    error: str | None = None  # its kind, never its text, which may quote a prompt or an output


def derived_id(size_bytes: int, *parts: object) -> str:
    """Every process arrives at the same one, with nothing stored."""
    return blake2b(repr(parts).encode(), digest_size=size_bytes).hexdigest()


def sampled_parent(traceparent: str | None) -> tuple[str, str] | None:
    """The ids of the trace and the span, if the trace is being kept."""
    found = _SAMPLED.fullmatch(traceparent) if traceparent else None
    return (found[1], found[2]) if found else None


def traces_are_on() -> bool:
    exporters = _setting("TRACES_EXPORTER")
    has_endpoint = _setting("EXPORTER_OTLP_ENDPOINT") or _setting("EXPORTER_OTLP_TRACES_ENDPOINT")
    if _setting("SDK_DISABLED") == "true" or not ("otlp" in exporters if exporters else has_endpoint):
        return False
    return _can_export(_setting("EXPORTER_OTLP_TRACES_PROTOCOL") or _setting("EXPORTER_OTLP_PROTOCOL"))


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()


@cache
def _can_export(protocol: str) -> bool:
    """The variables may be meant for other programs, so what is amiss stops no work."""
    if protocol not in ("", "http/protobuf"):
        cause = f"the protocol is {protocol}; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, with port 4318"
    elif not has_extra("traces"):
        cause = how_to_install("traces", "exporting them")
    else:
        return True
    log().warning("traces are off", cause=cause)
    return False


def exporter(service: str) -> "Exporter":
    return _exporter(service, frozenset(each for each in os.environ.items() if each[0].startswith("OTEL_")))


@cache
def _exporter(service: str, settings: frozenset[tuple[str, str]]) -> "Exporter":
    """One, with its threads, however often a program opens Waybill."""
    from waybill.telemetry.exporting import Exporter

    return Exporter(service)
