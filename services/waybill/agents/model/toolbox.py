"""From a team entry to the tools that its model gets."""

import inspect
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

from pydantic_ai import Tool
from pydantic_ai.capabilities import AbstractCapability, Capability
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset

from waybill.agents.context import AsyncContext, Context
from waybill.agents.model.calls import SPEC
from waybill.agents.model.file_tools import FILE_TOOLS, file_toolset, folder_rules
from waybill.agents.model.session import Session
from waybill.agents.model.shell import shell_tool
from waybill.agents.model.skills import skills
from waybill.agents.model.teamwork import ask_tool, passing_tools
from waybill.contracts.errors import StepError
from waybill.contracts.tools import ToolSpec


class _NoWaiting:
    """A wait would end the attempt in the middle of the call, whose first part would then be done twice."""

    def ask(self, *arguments: Any, **options: Any) -> Any:
        raise StepError("a model's tool cannot ask or delegate; give the agent the tool `ask`, or `delegate_to`")

    delegate = delegate_all = ask


class _ToolContext(_NoWaiting, Context):
    pass


class _AsyncToolContext(_NoWaiting, AsyncContext):
    pass


def declared_tools(session: Session) -> Iterator[AbstractCapability[Any]]:
    setup = session.setup
    toolsets: list[AbstractToolset[Any]] = [FunctionToolset(passing_tools(session))]
    for spec in setup.tools:
        toolset = _toolset(session, spec).with_metadata(**{SPEC: spec.model_dump()})
        toolsets.append(toolset.defer_loading() if spec.on_demand else toolset)
    yield Capability(toolsets=toolsets, instructions=folder_rules(session))
    if setup.spec.skills:
        yield skills(setup)


def _toolset(session: Session, spec: ToolSpec) -> AbstractToolset[Any]:
    if spec.builtin in FILE_TOOLS:
        return file_toolset(session, spec.builtin)
    if spec.mcp:
        from waybill.agents.model.mcp import mcp_toolset

        return mcp_toolset(session, spec)
    if spec.python:
        attempt = session.attempt
        terms = (attempt, attempt.store, attempt.identity, attempt.terms)
        function = session.setup.functions[spec.python]
        tool = function_tool(spec.python, function, _AsyncToolContext(*terms), _ToolContext(*terms))
    else:
        tool = shell_tool(session, spec) if spec.builtin == "shell" else ask_tool(session)
    return FunctionToolset([tool])


def function_tool(
    target: str, function: Callable[..., Any], async_ctx: AsyncContext | None, plain_ctx: Context | None
) -> Tool[Any]:
    """A parameter named `ctx` gets the attempt's, and is kept from the model."""
    if not callable(function):
        raise StepError(f"{target} is a {type(function).__name__}, not a function")
    signature = inspect.signature(function)
    if "ctx" in signature.parameters:
        function = _with_ctx(function, signature, async_ctx, plain_ctx)
    try:
        return Tool(function, takes_ctx=False, name=target.replace(":", ".").rpartition(".")[2])
    except Exception as error:
        cause = str(error).partition(". ")[0]
        raise StepError(f"{target} cannot be a tool, since its parameters have no JSON Schema: {cause}") from None


def _with_ctx(function: Any, signature: inspect.Signature, async_ctx: object, plain_ctx: object) -> Any:
    async def awaited(**arguments: Any) -> Any:
        return await function(**arguments, ctx=async_ctx)

    def plain(**arguments: Any) -> Any:
        return function(**arguments, ctx=plain_ctx)

    bound: Any = wraps(function)(awaited if inspect.iscoroutinefunction(function) else plain)
    bound.__signature__ = signature.replace(parameters=[it for it in signature.parameters.values() if it.name != "ctx"])
    bound.__annotations__ = {name: hint for name, hint in bound.__annotations__.items() if name != "ctx"}
    return bound
