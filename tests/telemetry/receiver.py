"""An OTLP/HTTP receiver on loopback."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.fleet.waiting import until

SECRET = "the-collectors-key"


class Span(NamedTuple):
    trace: str
    id: str
    parent: str
    name: str
    service: str
    seconds: float
    failed: bool
    about: dict


def _plain(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        is_ours = (self.path, self.headers["x-key"]) == ("/v1/traces", SECRET)
        if is_ours and self.server.is_deaf:
            self.server.unheard += 1
            self.server.may_answer.wait()
            return
        if is_ours:
            self.server.bodies.append(body)
        self.send_response(200 if is_ours else 401)
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.bodies, self.is_deaf, self.unheard, self.may_answer = [], False, 0, threading.Event()
        self.variables = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "OTEL_EXPORTER_OTLP_HEADERS": f"x-key={SECRET}",
        }
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    def spans(self, run_id):
        """All in any trace that names the run. One that was sent twice counts once."""
        found = {}
        for body in list(self.bodies):
            for source in ExportTraceServiceRequest.FromString(body).resource_spans:
                service = _plain(source.resource.attributes)["service.name"]
                for it in (span for scope in source.scope_spans for span in scope.spans):
                    ids = it.trace_id.hex(), it.span_id.hex(), it.parent_span_id.hex()
                    seconds = (it.end_time_unix_nano - it.start_time_unix_nano) / 1e9
                    span = Span(*ids, it.name, service, seconds, it.status.code == 2, _plain(it.attributes))
                    assert found.setdefault(span.id, span) == span, "two spans share an id"
        traces = {span.trace for span in found.values() if span.about.get("waybill.run_id") == run_id}
        return [span for span in found.values() if span.trace in traces]

    def trace(self, run_id, **least):
        """Waits for one connected trace, with at least so many spans whose names start with each word."""

        def whole():
            spans = self.spans(run_id)
            is_connected = spans and {span.parent for span in spans} - {span.id for span in spans} == {""}
            words = [span.name.split()[0] for span in spans]
            return is_connected and all(words.count(word) >= count for word, count in least.items()) and spans

        try:
            spans = until(whole, f"the trace of {run_id}", 30)
        except TimeoutError as error:
            raise TimeoutError(f"{error}: {self.spans(run_id)}") from None
        assert len({span.trace for span in spans}) == 1 and sum(not span.parent for span in spans) == 1
        return spans


def paths(spans):
    """Each span's name after those of its ancestors, the root apart."""
    by_id = {span.id: span for span in spans}

    def path(span):
        return [*path(by_id[span.parent]), span.name] if span.parent else []

    return sorted(" > ".join(path(span)) for span in spans if span.parent)
