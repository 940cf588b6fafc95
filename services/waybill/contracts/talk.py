"""What `ask` and `say` add to plans and requests, and what a commander answers."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from waybill.contracts.fields import Document

PartKind = Literal["reply", "plan", "merge", "follow_up"]


class Part(Document):
    """A step's place in the run's conversation. `ask` and `say` write it, and a plan file needs none."""

    kind: PartKind
    given: JsonValue = Field(default=None, description="Its input, which is never read as a template")
    continues: str | None = Field(default=None, description="The step whose history it goes on from")
    key: str | None = Field(default=None, description="Tells a repeat of one `say` from another with the same words")
    after_error: str | None = Field(default=None, description="With which the run had failed before this message")


class Ask(Document):
    """Marks a run whose steps an organizer writes."""

    approve_plans: bool = False


class Reply(Document):
    """A commander's output. Plain text stands for `reply`."""

    reply: str | None = None
    hint: str | None = Field(default=None, description="Starts the organizer, who alone reads it")
    terminate: bool = Field(default=False, description="Stops unfinished work; the next organizer has no history")


class _Told(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Colleague(_Told):
    name: str
    kind: str
    description: str | None = None
    capabilities: list[str] = []
    output_schema: dict[str, Any] | None = None


class Collected(_Told):
    id: str
    agent: str | None = None
    state: str
    summary: str | None = None
    error: str | None = None


class Brief(_Told):
    """All that an attempt learns of its run beside its input and files."""

    goal: str | None = Field(default=None, description="The plan's; for `ask`, the user's own words")
    role: str | None = None
    part: PartKind | Literal["decision"] | None = None
    continues: bool = Field(default=False, description="`session.load` gives an earlier step's")
    may_organize: bool = False
    team: list[Colleague] = Field(default=[], description="Those whom it may give work")
    repos: list[str] = Field(default=[], description="For the organizer")
    steps: list[Collected] = Field(default=[], description="For the commander and the organizer")
