"""MCP servers as tools. A program is started for each attempt, in the team's folder."""

from dataclasses import dataclass
from typing import Any, Self

from fastmcp.client.transports import StdioTransport
from pydantic_ai import RunContext
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset

from waybill.agents.model.session import Session
from waybill.agents.runner.failures import Failure
from waybill.contracts.errors import StepError, nearest
from waybill.contracts.limits import IMPORT_TIMEOUT_SECONDS, TOOL_TIMEOUT_SECONDS
from waybill.contracts.tools import ToolSpec


def mcp_toolset(session: Session, spec: ToolSpec) -> AbstractToolset[Any]:
    assert spec.mcp
    setup, (program, *arguments) = session.setup, spec.mcp
    server = spec.url or StdioTransport(
        program, arguments, session.environment, str(setup.team_folder), keep_alive=False
    )
    toolset: AbstractToolset[Any] = MCPToolset(
        server,
        id=f"mcp-{setup.tools.index(spec)}",
        auth=setup.secrets[spec.token_env] if spec.token_env else None,
        tool_error_behavior="failed",
        init_timeout=IMPORT_TIMEOUT_SECONDS,
        read_timeout=spec.timeout or TOOL_TIMEOUT_SECONDS,
    )
    toolset = _Server(toolset, " ".join(spec.mcp), spec.only)
    return toolset.prefixed(spec.prefix) if spec.prefix else toolset


@dataclass
class _Server(WrapperToolset[Any]):
    name: str
    only: list[str]

    async def __aenter__(self) -> Self:
        try:
            return await super().__aenter__()
        except Exception as error:
            raise Failure("transient", f"the MCP server `{self.name}` did not answer: {error}") from None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        for name in self.only:
            if name not in tools:
                raise StepError(f"the MCP server `{self.name}` has no tool {name!r}{nearest(name, tools)}")
        return {name: tools[name] for name in self.only or tools}
