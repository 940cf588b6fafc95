"""Tool calls as journalled calls: approved if risky, made once, and replayed for a later attempt."""

from collections import Counter
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import ModelRetry, RunContext, ToolFailed
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ToolCallPart, ToolReturn
from pydantic_ai.tools import ToolAnnotations, ToolDefinition
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_core import from_json, to_json

from waybill.agents.errors import DelegationFailed, Transient
from waybill.agents.model import changes
from waybill.agents.model.session import CONVERSATION, Session
from waybill.agents.runner.failures import Failure
from waybill.agents.runner.files import hide_credentials_in
from waybill.agents.runner.hiding import without_credentials
from waybill.agents.runner.timing import timed
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_INLINE_BYTES, MAX_MODEL_TOOL_RESULT_CHARS
from waybill.contracts.tools import ToolSpec
from waybill.contracts.values import digest
from waybill.core.encoding import shorten, text_of
from waybill.telemetry import gen_ai

SPEC = "waybill"  # in a tool's metadata: its ToolSpec, dumped. A tool without one is taken to be read-only.
call_key: ContextVar[str] = ContextVar("call_key")
"""Names the running tool call in every attempt. A tool that delegates or asks must pass it as `key`."""

# pydantic-ai's own. They change the conversation's state and nothing else, so a replay runs them again.
_REPLAYED = ("load_capability", "search_tools")
_OUTCOME = "tool_outcome"
_RETURNS: TypeAdapter[ToolReturn[Any]] = TypeAdapter(ToolReturn)
Run = Callable[[], Awaitable[Any]]


class ToolCalls(AbstractCapability[Any]):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._counts: Counter[str] = Counter()
        self._as_written: dict[str, Any] = {}

    async def prepare_tools(self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]) -> list[ToolDefinition]:
        """One at a time: a question or a delegation ends the attempt, which must not cut an effect short."""
        return [replace(each, sequential=True) for each in tool_defs]

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Journalled(toolset, self)

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        # Validated arguments may differ between attempts: in a set's order, or a default that is made anew.
        self._as_written = call.args_as_dict()
        return args

    async def call(self, tool: ToolDefinition, run: Run) -> Any:
        ctx, arguments = self._session.ctx, self._as_written
        shown = to_json(arguments, indent=2).decode()
        # The arguments are in the key, so neither an approval nor a result can pass to another call.
        same = digest([CONVERSATION, tool.name, arguments])[:24]
        self._counts[same] += 1
        key = f"{tool.name}:{same}:{self._counts[same]}"
        handling = _handling(tool)
        if handling.approve:
            await self._approval(tool.name, shown, key)
        is_live = False

        async def act() -> dict[str, Any]:
            nonlocal is_live
            is_live = True
            ctx.progress(f"{tool.name} {' '.join(shown.split())}")
            call_key.set(key)
            watched = [] if handling.only_looks else self._session.watch_folders()
            with timed(self._session.attempt, gen_ai.tool(tool.name)) as timing:
                outcome = await self._outcome(tool.name, run, read_only=handling.read_only)
                timing.error = None if "returned" in outcome else next(iter(outcome))
            if watched:
                hide_credentials_in(self._session.attempt.folder() / "out")
            return {_OUTCOME: outcome, "changes": [it.changes() for it in watched]}

        if handling.read_only:
            record = await ctx.once(key, act)
        else:
            record = await ctx.effect(f"{key}:{await self._session.mark()}", act, idempotent=handling.idempotent)
        if not (isinstance(record, dict) and _OUTCOME in record):
            return "It was done." if record is None else record  # a person said what became of it
        for changed, folder in zip(record["changes"], self._session.folders, strict=False):
            if changed and not is_live:
                changes.apply(changed, folder)
        return _result(record[_OUTCOME])

    async def _approval(self, name: str, arguments: str, key: str) -> None:
        question = f"May the model call {name} with these arguments?\n{arguments}"
        if len(to_json(question)) > MAX_INLINE_BYTES:
            raise ToolFailed("A person must approve this call, and its arguments are too long to show.")
        self._session.transcript.keep()  # for whoever is asked
        try:
            await self._session.ctx.delegate("user", question, key=f"approve:{key}")
        except DelegationFailed as refusal:
            raise ToolFailed(f"The call was not approved, and was not made: {refusal.error}") from None

    async def _outcome(self, name: str, run: Run, *, read_only: bool) -> dict[str, Any]:
        try:
            result = await run()
        except ModelRetry as error:
            return {"retry": _bounded(error.message)}
        except ToolFailed as error:
            return {"failed": _bounded(error.message)}
        except (Transient, StepError):
            raise
        except Exception as error:
            text = f"{type(error).__name__}: {error}"
            if read_only:
                return {"failed": _bounded(text)}
            # Told that it failed, the model would try again, though the first call may have had its effect.
            raise Failure("transient", f"the tool {name} may have acted before it raised {text}") from None
        returned = result if isinstance(result, ToolReturn) else ToolReturn(result)
        try:
            data = without_credentials(from_json(_RETURNS.dump_json(returned)))
        except ValueError as error:
            return {"failed": f"The tool ran, but its result is not JSON: {error}"}
        text = text_of(data["return_value"])
        has_media = not isinstance(data["return_value"], str) and '"kind":"binary"' in text
        if len(text) > MAX_MODEL_TOOL_RESULT_CHARS and not has_media:
            data["return_value"] = _bounded(text)
        return {"returned": data}


@dataclass
class _Journalled(WrapperToolset[Any]):
    calls: ToolCalls

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        run = partial(self.wrapped.call_tool, name, tool_args, ctx, tool)
        is_own = name in _REPLAYED and SPEC not in (tool.tool_def.metadata or {})
        return await (run() if is_own else self.calls.call(tool.tool_def, run))


@dataclass(frozen=True)
class _Handling:
    read_only: bool
    idempotent: bool = False
    approve: bool = False
    only_looks: bool = False


def _handling(tool: ToolDefinition) -> _Handling:
    """The team's word, else the MCP server's, else the safe guess."""
    hints, declared = tool.annotations or ToolAnnotations(), (tool.metadata or {}).get(SPEC)
    if declared is None:
        return _Handling(read_only=True)
    spec = ToolSpec.model_validate(declared)
    is_local = spec.builtin not in (None, "shell")
    return _Handling(
        read_only=is_local or bool(hints.read_only if spec.read_only is None else spec.read_only),
        idempotent=bool(hints.idempotent if spec.idempotent is None else spec.idempotent),
        approve=bool(spec.mcp and hints.destructive and not hints.read_only) if spec.approve is None else spec.approve,
        only_looks=spec.builtin in ("read", "search", "ask"),
    )


def _result(outcome: dict[str, Any]) -> Any:
    if "retry" in outcome:
        raise ModelRetry(outcome["retry"])
    if "failed" in outcome:
        raise ToolFailed(outcome["failed"])
    return _RETURNS.validate_python(outcome["returned"])


def _bounded(text: str) -> str:
    """Hidden first, so that the cut leaves no half of a key."""
    return shorten(without_credentials(text), MAX_MODEL_TOOL_RESULT_CHARS)
