"""The three wire formats: reading a request into one shape, and writing a reply."""

import json
from dataclasses import dataclass


@dataclass
class Seen:
    """What a model was shown."""

    api: str
    body: dict
    headers: dict
    system: str
    messages: list  # of (role, text); the roles are user, assistant and tool
    tools: dict  # each one's schema, by name

    @property
    def model(self):
        return self.body["model"]

    @property
    def last(self):
        return self.messages[-1][1]

    @property
    def results(self):
        return [text for role, text in self.messages if role == "tool"]

    @property
    def latest_results(self):
        """Since the model last answered in words."""
        found = []
        for role, text in self.messages:
            if role == "tool":
                found.append(text)
            elif role == "assistant" and text not in ("", "<tool_use>"):
                found = []
        return found

    @property
    def history(self):
        """The messages as they were sent, each once."""
        return json.dumps(self.body.get("messages") or self.body["input"], ensure_ascii=False)

    @property
    def text(self):
        """Everything in the request."""
        return "\n".join([self.system, *(text for _, text in self.messages), json.dumps(self.body, ensure_ascii=False)])

    @property
    def max_tokens(self):
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
        return next(filter(None, map(self.body.get, names)), None)


def _text(content):
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    return content.get("text", f"<{content.get('type')}>") if isinstance(content, dict) else content or ""


def _json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _seen(api, body, headers, system, messages, tools):
    said = [text for role, text in messages if role in ("system", "developer")]
    rest = [(role, text) for role, text in messages if role not in ("system", "developer")]
    return Seen(api, body, headers, "\n".join(filter(None, [_text(system), *said])), rest, tools)


def _read_anthropic(body, headers):
    messages = []
    for message in body["messages"]:
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if block["type"] == "tool_result":
                messages.append(("tool", _text(block["content"])))
            else:
                messages.append((message["role"], _text(block)))
    tools = {tool["name"]: tool.get("input_schema") for tool in body.get("tools", [])}
    return _seen("anthropic", body, headers, body.get("system"), messages, tools)


def _write_anthropic(seen, reply, number):
    content = [{"type": "text", "text": reply.text}] if reply.text is not None else []
    for place, (name, arguments) in enumerate(reply.calls):
        content.append({"type": "tool_use", "id": f"toolu_{number}_{place}", "name": name, "input": arguments})
    stop = {
        "stop_reason": reply.finish or ("max_tokens" if reply.cut_short else "tool_use" if reply.calls else "end_turn")
    }
    usage = dict(zip(("input_tokens", "output_tokens"), reply.tokens, strict=True))
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": seen.model, "usage": usage}
    if not seen.body.get("stream"):
        return {**message, **stop, "content": content}
    events = [{"type": "message_start", "message": {**message, "content": [], "usage": usage | {"output_tokens": 1}}}]
    for index, block in enumerate(content):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": _json(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    counted = {"output_tokens": usage["output_tokens"]}
    return [*events, {"type": "message_delta", "delta": stop, "usage": counted}, {"type": "message_stop"}]


def _read_responses(body, headers):
    messages = [
        ("tool", _text(item["output"]))
        if "output" in item
        else (item.get("role", "assistant"), _text(item.get("content")))
        for item in body["input"]
    ]
    tools = {tool.get("name", tool["type"]): tool.get("parameters") for tool in body.get("tools", [])}
    return _seen("responses", body, headers, body.get("instructions"), messages, tools)


def _write_responses(seen, reply, number):
    output = []
    if reply.text is not None:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content})
    for place, (name, arguments) in enumerate(reply.calls):
        ids = {"id": f"fc_{number}_{place}", "call_id": f"call_{number}_{place}"}
        kind, field = ("custom_tool_call", "input") if reply.is_free_form else ("function_call", "arguments")
        namespace = {"namespace": reply.namespace} if reply.namespace else {}
        output.append({"type": kind, **ids, **namespace, "name": name, field: _json(arguments)})
    response = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1_800_000_000,
        "model": seen.model,
        "status": "incomplete" if reply.cut_short else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if reply.cut_short else None,
        "output": [item | {"status": "completed"} for item in output],
        "usage": {
            **dict(zip(("input_tokens", "output_tokens"), reply.tokens, strict=True)),
            "total_tokens": sum(reply.tokens),
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    if not seen.body.get("stream"):
        return response
    items = [{"type": "response.output_item.done", "output_index": at, "item": it} for at, it in enumerate(output)]
    opening = {"type": "response.created", "response": {"id": response["id"]}}
    return [opening, *items, {"type": "response.completed", "response": response}]


def _read_chat(body, headers):
    messages = [(message["role"], _text(message.get("content"))) for message in body["messages"]]
    tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools", [])}
    return _seen("chat", body, headers, None, messages, tools)


def _write_chat(seen, reply, number):
    calls = [
        {"id": f"call_{number}_{place}", "type": "function", "function": {"name": name, "arguments": _json(arguments)}}
        for place, (name, arguments) in enumerate(reply.calls)
    ]
    message = {"role": "assistant", "content": reply.text, "tool_calls": calls or None}
    finish = "length" if reply.cut_short else "tool_calls" if calls else "stop"
    usage = dict(zip(("prompt_tokens", "completion_tokens"), reply.tokens, strict=True))
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "service_tier": seen.body.get("service_tier"),
        "created": 1_800_000_000,
        "model": seen.model,
        "choices": [{"index": 0, "message": message, "finish_reason": reply.finish or finish}],
        "usage": usage | {"total_tokens": sum(reply.tokens)},
    }


def error_body(reply):
    kind = {429: "rate_limit_error", 401: "authentication_error", 400: "invalid_request_error"}
    return {"type": "error", "error": {"type": kind.get(reply.status, "api_error"), "message": reply.text}}


DIALECTS = {
    "/v1/messages": (_read_anthropic, _write_anthropic),
    "/v1/responses": (_read_responses, _write_responses),
    "/v1/chat/completions": (_read_chat, _write_chat),
}
