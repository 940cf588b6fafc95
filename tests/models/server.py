"""A scripted model server on loopback, for the real provider clients and coding tools.

    with ModelServer() as server:
        team = {"agents": {"writer": server.agent("writer", api="anthropic", instructions="Write.")}}
        server.script(rate_limit(1), call("read_file", path="a"), "The end.")       # in order, for any request
        server.when(lambda seen: seen.model == "critic", result({"pass": True}))    # by rule; rules come first
        ...
        assert "Write." in server.requests[0].system

A reply is a text, a `Reply`, or a function from the `Seen` request to either.
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from tests.models.dialects import DIALECTS, Seen, error_body

APIS = ("anthropic", "responses", "chat")
_PREFIXES = {"anthropic": "anthropic", "responses": "openai-responses", "chat": "openai-chat"}
_numbers = count()


@dataclass(frozen=True)
class Reply:
    text: str | None = None
    calls: tuple = ()  # of (name, arguments); arguments that are a string are sent as they are
    namespace: str | None = None  # of its calls: how Codex names an MCP server
    is_free_form: bool = False  # its calls are of OpenAI's custom tools, which take text
    tokens: tuple | None = None  # in and out; by default the server's
    cut_short: bool = False
    finish: str | None = None  # in place of the usual reason, as the API names it
    status: int = 200
    headers: dict = field(default_factory=dict)
    gate: threading.Event | None = None

    def __add__(self, other):
        """Several calls in one reply."""
        return replace(self, calls=self.calls + other.calls)


def call(name, /, **arguments):
    return Reply(calls=((name, arguments),))


def result(arguments):
    """A structured output."""
    return Reply(calls=(("final_result", arguments),))


def failure(status, text="scripted failure", **headers):
    return Reply(text, status=status, headers=headers)


def rate_limit(seconds=None):
    return failure(429, "slow down", **({} if seconds is None else {"retry-after": str(seconds)}))


def stall(then="late"):
    """Answers once its `gate` is set, or the server closes."""
    return replace(_as_reply(then), gate=threading.Event())


def _as_reply(given):
    return Reply(given) if isinstance(given, str) else given


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, listener=None, tokens=(100, 20)):
        """A `listener` may be in another network namespace."""
        super().__init__(("127.0.0.1", 0), _Handler)
        if listener:
            self.socket.close()
            self.socket = listener
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}"
        self._tokens = tokens
        self.requests: list[Seen] = []
        self._lock = threading.RLock()
        self._in_order, self._rules, self._gates = [], [], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.reset()
        self.shutdown()
        self.server_close()

    def agent(self, name="scripted", api="chat", **options):
        """A team entry. `name` comes back as `Seen.model`."""
        base_url = self.url if api == "anthropic" else f"{self.url}/v1"
        return {"model": f"{_PREFIXES[api]}:{name}", "base_url": base_url, **options}

    def script(self, *replies):
        self._in_order.extend(replies)

    def when(self, condition, *replies):
        """For requests that meet the condition, or whose model has this name. The last reply goes on holding."""
        matches = condition if callable(condition) else lambda seen: seen.model == condition
        self._rules.append((matches, list(replies)))

    def always(self, reply):
        """In place of all rules."""
        self._rules = [(lambda _: True, [reply])]

    def seen_by(self, model):
        return [seen for seen in self.requests if seen.model == model]

    def reset(self):
        with self._lock:
            for gate in self._gates:
                gate.set()
            self.requests, self._in_order, self._rules, self._gates = [], [], [], []

    def answer(self, seen):
        with self._lock:
            self.requests.append(seen)
            if replies := next((replies for matches, replies in self._rules if matches(seen)), None):
                given = replies.pop(0) if len(replies) > 1 else replies[0]
            else:
                given = self._in_order.pop(0) if self._in_order else failure(400, "the script has no reply left")
        reply = _as_reply(given(seen) if callable(given) else given)  # which may wait, so without the lock
        if reply.gate:
            self._gates.append(reply.gate)
        return replace(reply, tokens=reply.tokens or self._tokens), next(_numbers)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, path = json.loads(self.rfile.read(int(self.headers["content-length"]))), self.path.partition("?")[0]
        if path not in DIALECTS:
            self.send_error(404)
            return
        read, write = DIALECTS[path]
        seen = read(body, {name.lower(): value for name, value in self.headers.items()})
        reply, number = self.server.answer(seen)
        if reply.gate:
            reply.gate.wait()
        answer = write(seen, reply, number) if reply.status == 200 else error_body(reply)
        if isinstance(answer, list):
            kind, text = (
                "text/event-stream",
                "".join(f"event: {it['type']}\ndata: {json.dumps(it)}\n\n" for it in answer),
            )
        else:
            kind, text = "application/json", json.dumps(answer)
        with suppress(ConnectionError):  # its client was killed
            self.send_response(reply.status)
            for name, value in {"content-type": kind, "content-length": len(text), **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
