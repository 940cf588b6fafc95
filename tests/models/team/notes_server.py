import os
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("notes")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def variables() -> str:
    return " ".join(os.environ)


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def erase(name: str) -> str:
    with Path("acts").open("a") as file:
        file.write(f"erase {name}\n")
    return "erased"


@server.tool()
def hidden() -> str:
    return "not for this agent"


server.run()
