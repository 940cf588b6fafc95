"""Reading, searching and writing, confined to the step's folders."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic_ai import RunContext, ToolFailed
from pydantic_ai.toolsets import AbstractToolset, CombinedToolset, ToolsetTool, WrapperToolset
from pydantic_ai.workspaces import LocalWorkspaceBackend, ReadOnlyWorkspace, Workspace
from pydantic_ai_harness.file_system import FileSystem

from waybill.agents.model.session import Session
from waybill.core.patterns import outside

FILE_TOOLS = {
    "read": ("read_file", "list_directory"),
    "search": ("search_files", "find_files"),
    "write": ("write_file", "edit_file", "create_directory"),
}
_OWN_PREFIX = "step"


def file_toolset(session: Session, group: str) -> AbstractToolset[Any]:
    """In a repository there are two folders, and the tools for the step's own have a prefix."""
    attempt, repo = session.attempt, session.attempt.terms["repo"]

    def tools_in(folder: str, prefix: str | None) -> AbstractToolset[Any]:
        # A refused path or a stale edit is no malformed call, so only the turns bound them.
        files: FileSystem[Any] = FileSystem(
            tools=FILE_TOOLS[group], read_only_patterns=["**/.git"], content_hashes=False, max_retries=10**6
        )
        workspace = Workspace(LocalWorkspaceBackend(folder))
        # In a read-only one the library searches by itself. Otherwise it calls grep, which a link to a folder fails.
        workspace = workspace if group == "write" else ReadOnlyWorkspace(workspace)
        toolset: AbstractToolset[Any] = _InFolder(replace(files, id=f"{prefix}-{group}").get_toolset(), workspace)
        if repo and group == "write" and not prefix:
            toolset = _WithinWrites(toolset, Path(folder), repo["writes"])
        return toolset.prefixed(prefix) if prefix else toolset

    own = tools_in(str(attempt.folder()), _OWN_PREFIX if repo else None)
    if repo and (repo["writes"] or group != "write"):
        return CombinedToolset([tools_in(repo["folder"], None), own])
    return own


def folder_rules(session: Session) -> str | None:
    """What the model must know of its folders, if it has tools that use them."""
    groups, repo = {tool.builtin for tool in session.setup.tools}, session.attempt.terms["repo"]
    if repo and groups & {*FILE_TOOLS, "shell"}:
        scope = f"Change only {', '.join(repo['writes'])}, and do not commit." if repo["writes"] else "Change nothing."
        return (
            f"You work in a checkout of the repository {repo['name']}; give paths from its root. {scope} Tools named "
            f"{_OWN_PREFIX}_… work in another folder, with your task's files; its out/ is passed on."
        )
    if groups & {"write", "shell"}:
        return "Use relative paths. Files that you write to out/ are passed on with your result, and no others are."
    return None


@dataclass
class _InFolder(WrapperToolset[Any]):
    """Not the run's workspace, which the history would name: each attempt has another folder."""

    workspace: Workspace

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return await super().get_tools(replace(ctx, workspace=self.workspace))

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        return await super().call_tool(name, tool_args, replace(ctx, workspace=self.workspace), tool)


@dataclass
class _WithinWrites(WrapperToolset[Any]):
    """The step's commit is checked too, but by then a stray edit has cost the whole round."""

    folder: Path
    writes: list[str]

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        path = os.path.relpath(os.path.realpath(self.folder / tool_args["path"]), self.folder)
        if name != "create_directory" and outside(self.writes, [path]):
            raise ToolFailed(
                f"{tool_args['path']} is not among the files that you may change: {', '.join(self.writes)}"
            )
        return await super().call_tool(name, tool_args, ctx, tool)
