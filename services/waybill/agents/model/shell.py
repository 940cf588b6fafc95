"""Running commands: any, through a shell, or only those in `allow`, with none."""

import shlex
from typing import Any

from pydantic_ai import Tool, ToolFailed
from pydantic_ai.workspaces import LocalWorkspaceBackend, WorkspaceError

from waybill.agents.model.session import Session
from waybill.contracts.limits import TOOL_TIMEOUT_SECONDS
from waybill.contracts.tools import ToolSpec


def shell_tool(session: Session, spec: ToolSpec) -> Tool[Any]:
    allow = session.setup.spec.allow
    rule = (
        f"It must begin with one of: {'; '.join(allow)}. There is no shell, so no pipes, redirection or wildcards."
        if allow
        else "It is run by sh."
    )

    async def run_command(command: str) -> str:
        workspace = LocalWorkspaceBackend(session.folders[0], env=session.environment)
        try:
            words = shlex.split(command) if allow else ["sh", "-c", command]
            if allow and not any(words[: len(start)] == start for start in map(shlex.split, allow) if start):
                raise ToolFailed(f"That command is not allowed. {rule}")
            result = await workspace.run(words, timeout=spec.timeout or TOOL_TIMEOUT_SECONDS)
        except (ValueError, OSError, WorkspaceError) as error:
            raise ToolFailed(f"The command did not finish: {error}") from None
        return f"{result.stdout}{result.stderr}\n(exit status {result.exit_code})".lstrip("\n")

    return Tool(run_command, description=f"Runs a command in the working folder, and gives its output. {rule}")
