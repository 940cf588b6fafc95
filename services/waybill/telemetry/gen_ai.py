"""OpenTelemetry's names for the work of agents. They are still changing, so all of them stand here."""

from typing import Any

Named = tuple[str, dict[str, Any]]  # a span's name and attributes
_MAX_NAME_CHARS = 100  # a model may make a tool's name up
_TOKENS = ("input_tokens", "output_tokens", "cache_read.input_tokens", "cache_write.input_tokens")


def _named(operation: str, subject: str, name: str | None) -> Named:
    name = name and name[:_MAX_NAME_CHARS].encode(errors="replace").decode()
    return f"{operation} {name or ''}".strip(), {"gen_ai.operation.name": operation, f"gen_ai.{subject}": name}


def workflow(plan: str | None) -> Named:
    return _named("invoke_workflow", "workflow.name", plan)


def agent(name: str | None) -> Named:
    return _named("invoke_agent", "agent.name", name)


def tool(name: str) -> Named:
    return _named("execute_tool", "tool.name", name)


def chat(model: str | None, provider: str | None) -> Named:
    name, attributes = _named("chat", "request.model", model)
    return name, attributes | {"gen_ai.provider.name": provider}


def usage(tokens: tuple[int, int, int, int]) -> dict[str, int]:
    return {f"gen_ai.usage.{name}": count for name, count in zip(_TOKENS, tokens, strict=True)}


def is_remote(attributes: dict[str, Any]) -> bool:
    return attributes.get("gen_ai.operation.name") == "chat"
