"""What a model agent loads once. All that is wrong with its entry is refused here, before any step starts."""

import asyncio
import os
import shutil
from importlib import import_module
from pathlib import Path

from pydantic_ai.settings import ModelSettings

from waybill.agents.environment import agent_environment
from waybill.agents.model.access import Access, model_cost_usd
from waybill.agents.model.provider import connect
from waybill.agents.model.session import Setup
from waybill.agents.model.skills import check_skills
from waybill.agents.model.toolbox import function_tool
from waybill.agents.prices import Tokens
from waybill.agents.runner.importing import TeamFolder
from waybill.contracts.errors import StepError, nearest
from waybill.contracts.team import AgentSpec
from waybill.contracts.tools import ToolSpec, tool_spec


def load(spec: AgentSpec, access: Access, team_folder: Path) -> Setup:
    _check_settings(spec)
    tools = _tools(spec, team_folder)
    secrets = _take_variables([access.key_variable, *(tool.token_env for tool in tools)])
    model = connect(access, secrets.get(access.key_variable or ""))
    # Once here, not in every runner.
    model_cost_usd(Tokens(1, 1), spec)
    if any(tool.mcp for tool in tools):
        import_module("waybill.agents.model.mcp")
    folder = TeamFolder(str(team_folder))  # only now, so that no file of the team's stands in for a library
    functions = {tool.python: folder.resolve(tool.python) for tool in tools if tool.python}
    for target, function in functions.items():
        function_tool(target, function, None, None)
    setup = Setup(spec, access, model, team_folder, tools, functions, agent_environment(spec.env), secrets)
    if spec.skills:
        asyncio.run(check_skills(setup))
    return setup


def _check_settings(spec: AgentSpec) -> None:
    """The library would ignore a misspelt one. A provider's own begin with its name."""
    known, own = ModelSettings.__annotations__, ("openai_", f"{(spec.model or '').partition(':')[0]}_")
    for name in spec.settings:
        if name not in known and not name.startswith(own):
            raise StepError(f"`settings` has the unknown key {name!r}{nearest(name, known)}")


def _tools(spec: AgentSpec, team_folder: Path) -> list[ToolSpec]:
    tools = [tool_spec(entry) for entry in spec.tools]
    names = [tool.builtin or (tool.python or "").replace(":", ".").rpartition(".")[2] for tool in tools]
    for name, tool in zip(names, tools, strict=True):
        if name and names.count(name) > 1:
            raise StepError(f"two of its tools are named {name!r}")
        if tool.mcp and not tool.url:
            program = tool.mcp[0]
            if not shutil.which(team_folder / program if "/" in program else program):
                raise StepError(f"the MCP server's program {program!r} is not found; write it as [PROGRAM, ARGUMENT…]")
    return [*tools, ToolSpec(builtin="shell")] if spec.allow and "shell" not in names else tools


def _take_variables(names: list[str | None]) -> dict[str, str]:
    """Out of the environment, where tools would find them."""
    wanted = set(filter(None, names))
    for name in sorted(wanted - os.environ.keys()):
        raise StepError(f"the variable {name} is not set")
    return {name: os.environ.pop(name).strip() for name in wanted}
