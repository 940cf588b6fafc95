"""Model agents in a runner."""

import asyncio
import os
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic_ai.settings import ModelSettings

from waybill.agents.environment import agent_environment
from waybill.agents.model.access import Access
from waybill.agents.model.conversation import converse
from waybill.agents.model.prompting import prompt_of
from waybill.agents.model.provider import connect
from waybill.agents.model.session import Session, Setup
from waybill.agents.model.shapes import shape_of
from waybill.agents.model.toolbox import function_tool, skills
from waybill.agents.runner.attempt import Attempt
from waybill.agents.runner.event_loop import EventLoop
from waybill.agents.runner.importing import TeamFolder
from waybill.contracts.errors import StepError, nearest
from waybill.contracts.team import AgentSpec
from waybill.contracts.tools import ToolSpec, tool_spec


class ModelWork:
    """A subclass with its own `act` holds other conversations."""

    def __init__(self, settings: dict[str, Any]) -> None:
        # The library would print a banner, and ask its makers' server for a newer version.
        os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
        self._setup = _load(
            AgentSpec.model_validate(settings["spec"]), Access(*settings["access"]), settings["team_folder"]
        )
        self._loop: EventLoop | None = None

    def perform(self, attempt: Attempt, data: Any) -> Any:
        if attempt.function:
            raise StepError(f"the compensation {attempt.function} is a Python function, but the agent is a model")
        self._loop = self._loop or EventLoop()
        session = Session(self._setup, attempt)
        try:
            return self._loop.run(self.act(session, data))
        finally:
            session.transcript.keep()

    async def act(self, session: Session, data: Any) -> Any:
        return await answer(session, data)

    def tidy(self) -> bool:
        return self._loop is None or self._loop.tidy()


async def answer(session: Session, data: Any, *, instructions: str | None = None, history: bytes | None = None) -> Any:
    """A step's ordinary work: its output for this input."""
    prompt, shape, setup = prompt_of(session, data), shape_of(session), session.setup
    if prompt.needs_reading and not any(tool.builtin == "read" for tool in setup.tools):
        session.setup = setup._replace(tools=[*setup.tools, ToolSpec(builtin="read")])
    told = "\n\n".join(filter(None, [instructions, prompt.instructions]))
    return (await converse(session, prompt.content, instructions=told, history=history, **shape._asdict())).output


def _load(spec: AgentSpec, access: Access, team_folder: str) -> Setup:
    tools = [tool_spec(entry) for entry in spec.tools]
    if spec.allow and not any(tool.builtin == "shell" for tool in tools):
        tools.append(ToolSpec(builtin="shell"))
    for name in spec.settings:
        # A provider's own settings begin with its name. The library would ignore a misspelt one.
        if name not in ModelSettings.__annotations__ and not name.startswith(
            ("openai_", f"{access.model.partition(':')[0]}_")
        ):
            raise StepError(f"`settings` has the unknown key {name!r}{nearest(name, ModelSettings.__annotations__)}")
    secrets = {}
    for name in dict.fromkeys(filter(None, [access.key_variable, *(tool.token_env for tool in tools)])):
        if name not in os.environ:
            raise StepError(f"the variable {name} is not set")
        secrets[name] = os.environ.pop(name).strip()
    model = connect(access, secrets.get(access.key_variable or ""))
    if any(tool.mcp for tool in tools):
        import_module("waybill.agents.model.mcp")  # once here, not in every runner
    folder = TeamFolder(team_folder)  # only now, so that no file of the team's stands in for a library
    functions = {tool.python: folder.resolve(tool.python) for tool in tools if tool.python}
    for target, function in functions.items():
        function_tool(target, function, None, None)  # what cannot be a tool is refused before any step starts
    setup = Setup(spec, access, model, Path(team_folder), tools, functions, agent_environment(spec.env), secrets)
    if spec.skills:
        asyncio.run(_check_skills(setup))
    return setup


async def _check_skills(setup: Setup) -> None:
    """The library would leave out a faulty skill with a warning, and the model would work without it."""
    try:
        catalog = await skills(setup).load()
    except ValueError as error:
        raise StepError(str(error)) from None
    if catalog.skipped:
        raise StepError("; ".join(map(str, catalog.skipped)))
    if not catalog.skills:
        raise StepError(f"no subfolder of {', '.join(setup.spec.skills)} holds a SKILL.md")
