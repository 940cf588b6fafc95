"""The tools of a model agent, as a team declares them."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from waybill.contracts.errors import nearest
from waybill.contracts.fields import Document, Seconds

BuiltIn = Literal["read", "search", "write", "shell", "ask"]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_FUNCTION = r"^[\w.]+:[\w.]+$"


class ToolSpec(Document):
    builtin: BuiltIn | None = None
    python: Annotated[str, Field(pattern=_FUNCTION)] | None = Field(
        default=None, description="module:function, importable from the team file's folder"
    )
    mcp: Annotated[list[str], Field(min_length=1)] | None = Field(
        default=None, description="An MCP server: a program and its arguments, or a URL"
    )
    token_env: Variable | None = Field(default=None, description="Holds the bearer token for the server's URL")
    only: list[str] = Field(default=[], description="The server's tools that the model gets. Default: all")
    prefix: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,23}$")] | None = Field(
        default=None, description="Goes before the names of the server's tools"
    )
    read_only: bool | None = Field(default=None, description="It changes nothing outside the step's folder")
    idempotent: bool | None = Field(default=None, description="To repeat a call is harmless")
    approve: bool | None = Field(default=None, description="A person approves each call, with its arguments")
    on_demand: bool = Field(default=False, description="Its schema is sent only once the model has searched for it")
    timeout: Seconds | None = Field(default=None, description="For one command or MCP call. Default: 10m")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(map(bool, (self.builtin, self.python, self.mcp))) != 1:
            raise ValueError("a tool needs exactly one of 'builtin', 'python' and 'mcp'")
        if self.token_env and not self.url:
            raise ValueError("'token_env' is for an MCP server's URL; a program gets the agent's `env`")
        if (self.only or self.prefix) and not self.mcp:
            raise ValueError("'only' and 'prefix' are for MCP servers")
        if self.timeout and not (self.mcp or self.builtin == "shell"):
            raise ValueError("'timeout' is for MCP servers and the shell; other tools are bounded by the step's")
        return self

    @property
    def url(self) -> str | None:
        return self.mcp[0] if self.mcp and re.match("https?://", self.mcp[0]) else None


def tool_spec(entry: "str | ToolSpec") -> ToolSpec:
    if isinstance(entry, ToolSpec):
        return entry
    if entry in get_args(BuiltIn):
        return ToolSpec.model_validate({"builtin": entry})
    if re.fullmatch(_FUNCTION, entry):
        return ToolSpec(python=entry)
    known = get_args(BuiltIn)
    raise ValueError(f"{entry!r} is not module:function or one of {', '.join(known)}{nearest(entry, known)}")


ToolEntry = Annotated[str | ToolSpec, AfterValidator(lambda entry: tool_spec(entry) and entry)]
