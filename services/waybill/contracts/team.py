"""A team declares agents: what each one executes and may do."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from waybill.contracts.fields import Document, Name, QueueName, Rate
from waybill.contracts.values import digest

USER = "user"
COMMANDER = "commander"
BUILT_IN_AGENTS = (USER, COMMANDER, "merge")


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


class AgentSpec(Document):
    python: Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")] | None = Field(
        default=None, description="module:function, importable from the team file's folder"
    )
    command: Annotated[list[str], Field(min_length=1)] | None = Field(
        default=None, description="A program and its arguments; never a shell"
    )
    output: Literal["text", "json"] = Field(default="text", description="How a command's stdout is read")
    concurrency: int = Field(default=4, ge=1, le=10_000, description="Attempts at once in each worker")
    capabilities: list[Name] = []
    env: list[str] = Field(default=[], description="Variables passed on, beside PATH, HOME and the locale")
    limit: Limit | None = None
    keys: list[Name] = Field(default=[], description="The team's `limits` that each of its attempts draws on")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.python is None) == (self.command is None):
            raise ValueError("an agent needs exactly one of 'python' and 'command'")
        return self

    @cached_property
    def revision(self) -> str:
        """Names this definition. Limits are left out: they do not change what a worker executes."""
        return digest(self.model_dump(exclude={"concurrency", "limit", "keys"}, exclude_defaults=True))[:16]


class Team(Document):
    agents: dict[QueueName, AgentSpec] = {}
    limits: dict[Name, Limit] = Field(default={}, description="By key")
    policy: Policy = Field(default_factory=Policy)
