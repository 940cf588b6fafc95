"""A team declares agents: what each one executes and may do."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    SerializerFunctionWrapHandler,
    field_serializer,
    field_validator,
    model_validator,
)

from waybill.contracts.fields import Document, Name, QueueName, Rate
from waybill.contracts.tools import ToolEntry, Variable
from waybill.contracts.values import digest

USER = "user"
COMMANDER = "commander"
ORGANIZER = "organizer"
LEADERS = (COMMANDER, ORGANIZER)
MERGE = "merge"
BUILT_IN_AGENTS = (USER, COMMANDER, MERGE)  # a team may declare the commander, who is otherwise the user
EDIT = "edit"


class Limit(Document):
    """Holds across all workers and runs."""

    concurrency: int | None = Field(default=None, ge=1)
    rate: Rate | None = Field(default=None, description="Attempts start evenly spaced, such as 60/m")


class Policy(Document):
    approve: list[Name] = Field(
        default=["merge", "push", "deploy", "send"],
        description="A person approves each step of an agent that has one of these capabilities",
    )
    notify: Annotated[str, Field(pattern=r"^https?://[!-~]+$")] | None = Field(
        default=None, description="A webhook that is told of each question"
    )


def _only_a_name(text: str) -> str:
    if re.search(r"[=$;\s]", text):  # it would match no variable. The text may be a secret, so it is not shown
        raise ValueError(
            "it takes a variable's name alone, as in [CI, NO_COLOR]; set the value where the worker starts"
        )
    return text


_PassedOn = Annotated[str, AfterValidator(_only_a_name)]
Kind = Literal["python", "command", "model", "cli", "a2a", "interactive", "external"]
_Usd = Annotated[float, Field(ge=0, le=1e6)]
# The fields that only some kinds take.
_KINDS_OF: dict[str, tuple[Kind, ...]] = {
    "instructions": ("model", "cli"),
    "base_url": ("model", "cli"),
    "key_env": ("model", "cli"),
    "price": ("model", "cli"),
    "allow": ("model", "cli"),
    **dict.fromkeys(("tools", "skills", "output_schema"), ("model",)),
    **dict.fromkeys(("max_turns", "compact_at", "settings"), ("model",)),
    **dict.fromkeys(("delegate_to", "handoff_to"), ("model", "cli", "interactive")),
    "program": ("cli",),
    "token_env": ("a2a",),
}
_OF_THE_MODEL = {"model", "base_url", "price", "key_env", "settings", "compact_at", "concurrency", "limit", "keys"}


class Price(Document):
    """In USD for a million tokens."""

    input: _Usd
    output: _Usd
    cache_read: _Usd | None = Field(default=None, description="Default: as `input`")
    cache_write: _Usd | None = Field(default=None, description="Default: as `input`")


class AgentSpec(Document):
    python: Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")] | None = Field(
        default=None, description="module:function, importable from the team file's folder"
    )
    command: Annotated[list[str], Field(min_length=1)] | None = Field(
        default=None, description="A program and its arguments; never a shell"
    )
    cli: Literal["claude", "codex", "cursor"] | None = Field(default=None, description="A coding agent, run headless")
    program: str | None = Field(default=None, min_length=1, description="The path of the `cli`, if it is not on PATH")
    model: str | None = Field(
        default=None, min_length=1, description="PROVIDER:NAME; beside `cli`, the name as that tool takes it"
    )
    instructions: str | None = Field(default=None, description="What its model is told before each input")
    base_url: Annotated[str, Field(pattern=r"^https?://[!-~]+$")] | None = Field(
        default=None, description="A compatible server, in place of the provider's"
    )
    price: Price | None = Field(default=None, description="In place of the model's listed price")
    allow: list[Annotated[str, Field(min_length=1)]] = Field(
        default=[], description="Commands that it may run, each with any further arguments"
    )
    a2a: Annotated[str, Field(pattern=r"^https?://[^\s/@?#]+(/[^\s?#]*)?$")] | None = Field(
        default=None, description="A remote agent's URL, with no login or query"
    )
    token_env: Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]*$")] | None = Field(
        default=None, description="The worker's variable that holds the remote agent's bearer token"
    )
    interactive: bool = Field(default=False, description="A session takes its steps, through `waybill mcp`")
    external: Annotated[str, Field(pattern=r"^[\w.-]+$", max_length=64)] | None = Field(
        default=None, description="A worker of your own serves it. The text is its revision, such as v1"
    )
    key_env: Variable | None = Field(default=None, description="Holds the key. Default: the provider's own variable")
    tools: list[ToolEntry] = Field(default=[], description="read, search, write, shell, ask, module:function, or a map")
    skills: list[str] = Field(default=[], description="Folders whose subfolders each hold a SKILL.md")
    delegate_to: list[QueueName] = Field(default=[], description="The agents that its model may give tasks to")
    handoff_to: list[QueueName] = Field(default=[], description="The agents that its model may give its step to")
    output_schema: dict[str, Any] | None = Field(default=None, description="The JSON Schema of its model's output")
    max_turns: int | None = Field(default=None, ge=1, le=10_000, description="Model requests in a step. Default: 50")
    compact_at: int | None = Field(default=None, ge=1_000, description="Tokens of history at which it is summarised")
    settings: dict[str, Any] = Field(default={}, description="pydantic-ai's model settings, such as temperature")
    output: Literal["text", "json"] = Field(default="text", description="How a command's stdout is read")
    concurrency: int = Field(default=4, ge=1, le=10_000, description="Attempts at once in each worker")
    description: str | None = Field(default=None, max_length=500, description="What it is good for; models read this")
    capabilities: list[Name] = []
    env: list[_PassedOn] = Field(default=[], description="Variables passed on, beside PATH, HOME and the locale")
    limit: Limit | None = None
    keys: list[Name] = Field(default=[], description="The team's `limits` that each of its attempts draws on")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds_given = (self.python, self.command, self.cli or self.model, self.a2a, self.interactive, self.external)
        if sum(map(bool, kinds_given)) != 1:
            raise ValueError(
                "an agent needs exactly one of 'python', 'command', 'model', 'cli', 'a2a', 'interactive' and 'external'"
            )
        for name, kinds in _KINDS_OF.items():
            if getattr(self, name) and self.kind not in kinds:
                raise ValueError(f"{name!r} is for {' and '.join(kinds)} agents, and this is a {self.kind} agent")
        return self

    @property
    def kind(self) -> Kind:
        if self.external or self.a2a or self.interactive:
            return "external" if self.external else "a2a" if self.a2a else "interactive"
        return "python" if self.python else "command" if self.command else "cli" if self.cli else "model"

    @cached_property
    def revision(self) -> str:
        """Names this definition. Limits are left out: they do not change what a worker executes."""
        if self.external:  # as written, so that its worker can know it
            return self.external
        unexecuted = {"concurrency", "limit", "keys", "description"}
        return digest(self.model_dump(exclude=unexecuted, exclude_defaults=True))[:16]


class RepoSpec(Document):
    url: str = Field(min_length=1, description="As git takes it; a path is relative to the team file's folder")
    branch: str | None = Field(default=None, min_length=1, description="Runs start from it. Default: the one at HEAD")
    setup: list[str] = Field(default=[], description="A program and its arguments, run in each new worktree")
    env: list[_PassedOn] = Field(default=[], description="Variables passed on to `setup`")
    submodules: bool = Field(default=True, description="Without it, a worktree's submodules are empty")
    lfs: bool = Field(default=True, description="Without it, a worktree has pointers in place of Git LFS files")

    @field_validator("url")
    @classmethod
    def _holds_no_secret(cls, url: str) -> str:
        if re.match(r"https?://[^/]*@|\w+://[^/]*:[^/]*@", url):
            raise ValueError("a login in the URL would be stored and shown; use SSH or a git credential helper")
        return url


class Team(Document):
    agents: dict[QueueName, AgentSpec] = {}
    limits: dict[Name, Limit] = Field(default={}, description="By key")
    policy: Policy = Field(default_factory=Policy)
    repos: dict[Name, RepoSpec] = {}

    @model_validator(mode="after")
    def _with_merge(self) -> Self:
        """A team with repositories has the agent `merge`. No file declares it, so it is never written out."""
        if self.repos:
            self.agents[MERGE] = AgentSpec(python="waybill.repos.repositories:Repositories", capabilities=[MERGE])
        return self

    @field_serializer("agents", mode="wrap")
    def _without_merge(self, agents: dict[str, AgentSpec], serialize: SerializerFunctionWrapHandler) -> Any:
        return serialize({name: spec for name, spec in agents.items() if name != MERGE})

    @field_validator("agents")
    @classmethod
    def _with_organizer(cls, agents: dict[str, AgentSpec]) -> dict[str, AgentSpec]:
        """By default it has the commander's model, and none of its instructions, tools or capabilities."""
        commander = agents.get(COMMANDER)
        if commander and commander.kind == "cli":
            raise ValueError("the commander cannot be a coding agent; give it a 'model' alone")
        if commander is None or commander.kind != "model" or ORGANIZER in agents:
            return agents
        return agents | {ORGANIZER: AgentSpec(**commander.model_dump(include=_OF_THE_MODEL, exclude_unset=True))}
