"""A plan is a graph of steps. It names agents; only the team says what they execute."""

from typing import Any, Literal

from pydantic import Field, JsonValue

from waybill.contracts.fields import Document, Name, Seconds

OnFailure = Literal["abort_plan", "continue", "ask_commander"]


class InputSpec(Document):
    """An input with no `default` must be given."""

    type: Literal["string", "number", "boolean", "json", "file"] = "string"
    default: JsonValue = None
    description: str | None = None


class Check(Document):
    """Exactly one way to turn DONE into VERIFIED."""

    expect: str | None = Field(default=None, description="A template over `input` and `output` that must be true")
    json_schema: dict[str, Any] | None = Field(default=None, alias="schema", description="The output must match it")
    files: list[str] | None = Field(default=None, description="Each pattern must match a file in out/")
    agent: str | None = Field(default=None, description="Another agent, which gives a verdict")


class PlanStep(Document):
    id: Name
    title: str | None = None
    agent: str | None = None
    input: JsonValue = Field(default=None, description="Default: the item under for_each, otherwise null")
    files: list[str] | dict[str, str] = Field(default=[], description="Templates that name files for its folder")
    wait_for: list[str] | None = Field(default=None, description="Default: the previous step")
    when: str | bool | None = None
    for_each: str | list[JsonValue] | None = None
    steps: list["PlanStep"] | None = Field(default=None, description="With for_each, in place of an agent")
    requires: list[Name] = []
    accept: list[Check] = []
    on_failure: OnFailure | None = Field(default=None, description="Default: the enclosing step's, or ask_commander")
    max_attempts: int = Field(default=3, ge=1, le=1_000)
    retry_delay: Seconds = Field(default=1.0, description="Before the second attempt; it doubles for each later one")
    timeout: Seconds | None = Field(default=None, description="For one attempt. Default: 6h, or 7d for a person")
    repeatable: bool = Field(default=True, description="If false, a person decides when an attempt is cut short")


class Plan(Document):
    name: str | None = None
    inputs: dict[Name, InputSpec] = {}
    steps: list[PlanStep] = Field(min_length=1)
    output: JsonValue = Field(default=None, description="Default: the last step's output")

    def as_data(self) -> dict[str, Any]:
        """The form that is stored and sent. Unset keys stay out, since `default: null` differs from no default."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)
