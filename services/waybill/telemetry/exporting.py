"""Hands finished spans to OpenTelemetry's SDK. The provider is private, so a host program's own is left alone."""

import atexit
import os
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future, wait
from importlib.metadata import version

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Decision

from waybill.telemetry.spans import Span

_GATHER_SECONDS = 0.1
_EXIT_SECONDS = 2.0  # the SDK's own shutdown would wait 30 s for a collector that is away
_QUEUE_SPANS = 32_768  # the SDK's 2,048 are fewer than one commit can close

_last_needed: "dict[Exporter, Future[None]]" = {}
atexit.register(lambda: wait(_last_needed.values(), _EXIT_SECONDS))


class _GivenIds(IdGenerator, threading.local):
    span: Span

    def generate_trace_id(self) -> int:
        return int(self.span.trace_id, 16)

    def generate_span_id(self) -> int:
        return int(self.span.id, 16)


def _flush() -> Future[None]:
    flush: Future[None] = Future()
    flush.set_running_or_notify_cancel()  # it is shared, so one who gives up waiting must not cancel it
    return flush


class Exporter:
    def __init__(self, service: str) -> None:
        own = {"service.name": service, "service.version": version("waybill-agents")}
        resource = Resource.create(own).merge(OTELResourceDetector().detect())
        self._sampler = TracerProvider(resource=resource, shutdown_on_exit=False).sampler  # the environment's
        self._ids = _GivenIds()
        self._provider = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False, id_generator=self._ids)
        room = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else _QUEUE_SPANS
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=room))
        self._tracer = self._provider.get_tracer("waybill")
        self._due = threading.Event()
        self._next_flush = _flush()
        threading.Thread(target=self._flush_when_due, name="waybill traces", daemon=True).start()

    def samples(self, trace_id: str) -> bool:
        return self._sampler.should_sample(Context(), int(trace_id, 16), "run").decision is Decision.RECORD_AND_SAMPLE

    def send(self, spans: Iterable[Span]) -> Future[None]:
        """Resolves once the collector has them, or the SDK has given up."""
        for span in spans:
            self._record(span)
        flush = _last_needed[self] = self._next_flush
        self._due.set()
        return flush

    def _record(self, span: Span) -> None:
        context = Context()
        if span.parent_id:
            flags = trace.TraceFlags(trace.TraceFlags.SAMPLED)
            parent = trace.SpanContext(int(span.trace_id, 16), int(span.parent_id, 16), False, flags)
            context = trace.set_span_in_context(trace.NonRecordingSpan(parent), context)
        self._ids.span = span
        attributes = {name: it for name, it in (span.attributes | {"error.type": span.error}).items() if it is not None}
        began, ended = (int(at * 1e9) for at in (min(span.began_at, span.ended_at), span.ended_at))
        made = self._tracer.start_span(span.name, context, trace.SpanKind[span.kind], attributes, start_time=began)
        if span.error:
            made.set_status(trace.StatusCode.ERROR)
        made.end(ended)

    def _flush_when_due(self) -> None:
        while self._due.wait():
            time.sleep(_GATHER_SECONDS)
            self._due.clear()
            flush, self._next_flush = self._next_flush, _flush()
            self._provider.force_flush()
            flush.set_result(None)
