"""A scripted model server that streams Anthropic's Messages API and OpenAI's Responses API."""

import json
import sys
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 100  # of every reply
_numbers = count()


@dataclass
class Use:
    """A reply that calls a tool. Text for `arguments` makes it one of OpenAI's free-form tools."""

    tool: str
    arguments: dict | str
    namespace: str | None = None  # how Codex names an MCP server


@dataclass
class Refusal:
    status: int
    message: str


class Request:
    def __init__(self, path, headers, body):
        self.is_claude = "/messages" in path
        self.headers = headers
        self.body = body
        self.items = body["messages"] if self.is_claude else body["input"]
        self.text = json.dumps(self.items, ensure_ascii=False)
        self.tools = [tool.get("name") or tool["type"] for tool in body.get("tools", [])]

    @property
    def results(self):
        """What its tools have answered since the last prompt."""
        found = []
        for item in self.items:
            blocks = item["content"] if isinstance(item.get("content"), list) else [item]
            answers = [it for it in blocks if it.get("type") == "tool_result" or "call_output" in it.get("type", "")]
            found += [json.dumps(it.get("content") or it.get("output")) for it in answers]
            if item.get("role") == "assistant" and not any(it.get("type") == "tool_use" for it in blocks):
                found = []
        return found


def write(cli, path, text):
    if cli == "claude":
        return Use("Write", {"file_path": str(path), "content": f"{text}\n"})
    return Use("apply_patch", f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch\n")


def shell(cli, command):
    return Use("Bash", {"command": command}) if cli == "claude" else Use("exec_command", {"cmd": command})


def verdict(cli, passed, *problems):
    said = {"pass": passed, "findings": [{"problem": it, "evidence": "here", "blocking": True} for it in problems]}
    return Use("StructuredOutput", said) if cli == "claude" else json.dumps(said)


def in_turn(*replies):
    """A script that gives one reply after each tool result. A function among them is given the request."""

    def script(request):
        reply = replies[min(len(request.results), len(replies) - 1)]
        return reply(request) if callable(reply) else reply

    return script


class StandIn(ThreadingHTTPServer):
    def __init__(self, listener):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.script = in_turn("done")
        self.requests = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def handle_error(self, *request):
        if not isinstance(sys.exception(), ConnectionError):  # from a tool that was killed in mid-request
            super().handle_error(*request)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if not self.path.partition("?")[0].endswith(("/messages", "/responses")):
            return self.send_error(404)
        request = Request(self.path, self.headers, json.loads(body))
        self.server.requests.append(request)
        reply = self.server.script(request)
        if isinstance(reply, Refusal):
            error = {"type": "error", "error": {"type": "api_error", "message": reply.message}}
            return self._send(reply.status, "application/json", json.dumps(error))
        events = _messages(reply, request.body["model"]) if request.is_claude else _responses(reply)
        text = "".join(f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in events)
        return self._send(200, "text/event-stream", text)

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


def _messages(reply, model):
    number = next(_numbers)
    if isinstance(reply, Use):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.tool, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}, "tool_use"
    else:
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}, "end_turn"
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield "message_start", {"message": message | {"usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 1}}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield "message_stop", {}


def _responses(reply):
    number = next(_numbers)
    if not isinstance(reply, Use):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    elif isinstance(reply.arguments, str):
        item = {"type": "custom_tool_call", "name": reply.tool, "input": reply.arguments, "call_id": f"call_{number}"}
    else:
        arguments = json.dumps(reply.arguments)
        item = {"type": "function_call", "name": reply.tool, "arguments": arguments, "call_id": f"call_{number}"}
        item |= {"namespace": reply.namespace} if reply.namespace else {}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    yield "response.created", {"response": {"id": f"resp_{number}"}}
    yield "response.output_item.done", {"output_index": 0, "item": item | {"id": f"item_{number}"}}
    yield "response.completed", {"response": {"id": f"resp_{number}", "usage": usage}}
