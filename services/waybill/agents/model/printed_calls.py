"""A weak model, or a server with the wrong chat template, gives a tool call as text. That is no answer."""

import re
from collections.abc import Collection
from typing import Any

from pydantic_ai import ModelRetry, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import ModelRequestContext

_MARKUP = r"<\W?tool_calls?\b|\[TOOL_CALLS\]|<\|python_tag\|>"
_CORRECTION = (
    "You wrote a tool call as text, so it was not made. Make it as a real tool call, or give your answer. "
    "If you meant only to show a call, end with a sentence."
)


class PrintedCalls(AbstractCapability[Any]):
    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        offered = request_context.model_request_parameters
        names = [tool.name for tool in (*offered.function_tools, *offered.output_tools)]
        if names and not response.tool_calls and _ends_in_a_call(response.text or "", names):
            raise ModelRetry(_CORRECTION)
        return response


def _ends_in_a_call(text: str, tools: Collection[str]) -> bool:
    """A model that means to call stops there, and one that explains a call goes on."""
    name = f"(?:{'|'.join(map(re.escape, tools))})"
    as_data = rf"""(?:["'](?:name|tool|function)["']\s*:\s*|<function=|<invoke name=)["']?{name}\b"""
    as_code = rf"\A\W*{name}\W{{0,3}}[({{]"  # only at the start: an answer that is code may call an `add` too
    is_sentence = text.rstrip().endswith((".", "!", "?"))
    return not is_sentence and bool(re.search(f"{_MARKUP}|{as_data}|{as_code}", text))
