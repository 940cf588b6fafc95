"""A tool is an async method with one typed argument; its docstring is what the model reads."""

import inspect
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast, get_type_hints

from anyio import to_thread
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from waybill.contracts.errors import NotFound, WaybillError, nearest
from waybill.contracts.limits import MAX_TOOL_RESULT_CHARS
from waybill.core.encoding import clean, shorten, text_of
from waybill.operations.requests import refusal

Handler = Callable[[Any], Awaitable[Any]]
PAGE_CHARS = MAX_TOOL_RESULT_CHARS - 200


@dataclass(frozen=True)
class Tool:
    handler: Handler
    read_only: bool = False
    note: str = ""  # follows its description

    @property
    def arguments(self) -> type[BaseModel]:
        kind: type[BaseModel] = get_type_hints(self.handler)["given"]
        return kind

    def described(self) -> types.Tool:
        return types.Tool(
            name=self.handler.__name__,
            description=" ".join((inspect.getdoc(self.handler) or "").split()) + self.note,
            input_schema=_schema(self.arguments),
            annotations=types.ToolAnnotations(read_only_hint=self.read_only),
        )


class _Untitled(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@cache
def _schema(arguments: type[BaseModel]) -> dict[str, Any]:
    schema = arguments.model_json_schema(schema_generator=_Untitled)
    del schema["title"]
    return schema


def page(data: Any, offset: int, how: str) -> str:
    """`how` names the tool that gives the rest."""
    text, end = text_of(data), offset + PAGE_CHARS
    more = f"\n[{len(text) - end} more characters: call {how} with offset={end}]" * (len(text) > end)
    return text[offset:end] + more


def tool_server(tools: Iterable[Tool], instructions: str) -> Server[Any]:
    by_name = {tool.handler.__name__: tool for tool in tools}

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.described() for tool in by_name.values()])

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if not (tool := by_name.get(params.name)):
                raise NotFound(f"there is no tool {params.name!r}{nearest(params.name, by_name)}")
            text, failed = text_of(await tool.handler(tool.arguments.model_validate(params.arguments or {}))), False
        except ValidationError as error:
            text, failed = str(refusal(error)), True
        except WaybillError as error:
            text, failed = str(error), True
        content = types.TextContent(text=clean(shorten(text, MAX_TOOL_RESULT_CHARS)))
        return types.CallToolResult(content=[content], is_error=failed)

    return Server(
        "waybill",
        version=version("waybill-agents"),
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def serve_stdio(server: Server[Any]) -> None:
    """Until the client closes its end."""
    async with stdio_server(cast(Any, _lines_of_stdin())) as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


async def _lines_of_stdin() -> AsyncIterator[str]:
    """The SDK's own reader cannot be cancelled, so a signal would not end the server while its client is silent."""
    stdin = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)  # no child may read the client's messages
    while line := await to_thread.run_sync(stdin.readline, abandon_on_cancel=True):
        yield line
