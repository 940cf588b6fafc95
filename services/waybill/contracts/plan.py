"""A plan is a graph of steps. It names agents; only the team says what they execute."""

from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, SerializerFunctionWrapHandler, model_serializer

from waybill.contracts.fields import Document, Name, Seconds, Share
from waybill.contracts.talk import Ask, Part

OnFailure = Literal["abort_plan", "continue", "ask_commander"]
Fallback = Literal["fail", "skip", "defaults"]
Priority = Annotated[int, Field(ge=-100, le=100)]


class InputSpec(Document):
    """An input with no `default` must be given."""

    type: Literal["string", "number", "boolean", "json", "path", "file"] = Field(
        default="string", description="A `path` from the command line is made absolute; a `file` is uploaded"
    )
    default: JsonValue = None
    description: str | None = None


class FormField(Document):
    """A field with no `default` must be answered."""

    type: Literal["string", "number", "boolean", "json"] = "string"
    choices: list[str] | None = Field(default=None, min_length=1, description="For a string: the only answers taken")
    default: JsonValue = None
    description: str | None = None

    @model_serializer(mode="wrap")
    def _as_written(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """In an envelope too, `default: null` must differ from no default."""
        data: dict[str, Any] = serialize(self)
        written = {name: value for name, value in data.items() if name in self.model_fields_set}
        return written | ({"default": self.default} if "default" in self.model_fields_set else {})


class Budget(Document):
    """Shared by all that runs under the plan or step."""

    steps: int | None = Field(default=None, ge=1, description="Steps sent to agents, checks and delegations included")
    calls: int | None = Field(default=None, ge=1)
    tokens: int | None = Field(default=None, ge=1)
    cost_usd: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    concurrency: int | None = Field(default=None, ge=1)
    timeout: Seconds | None = Field(default=None, description="Not counting the time that the run waits for people")


class Stop(Document):
    """Ends the run early, once the step has succeeded."""

    when: str = Field(description="A template over `input` and `output`")
    reason: str = Field(min_length=1, max_length=500)
    fail: bool = Field(default=False, description="End the run as FAILED, not COMPLETED")


class Check(Document):
    """Exactly one way to turn DONE into VERIFIED."""

    expect: str | None = Field(default=None, description="A template over `input` and `output` that must be true")
    json_schema: dict[str, Any] | None = Field(default=None, alias="schema", description="The output must match it")
    files: list[str] | None = Field(default=None, description="Each pattern must match a file in out/")
    agent: str | None = Field(default=None, description="Another agent, which gives a verdict")
    plan: Literal[True] | None = Field(default=None, description="`ask` writes it: the output is a valid plan")


class PlanStep(Document):
    id: Name
    title: str | None = None
    agent: str | None = None
    role: str | None = Field(default=None, max_length=4_000, description="Who its model is for this step; no template")
    part: Part | None = None
    input: JsonValue = Field(default=None, description="Default: the item under for_each, otherwise null")
    input_from: str | None = Field(default=None, description="A template naming a JSON file that holds the input")
    files: list[str] | dict[str, str] = Field(default=[], description="Templates that name files for its folder")
    wait_for: list[str] | None = Field(default=None, description="Default: the previous step")
    when: str | bool | None = None
    for_each: str | list[JsonValue] | None = None
    steps: list["PlanStep"] | None = Field(default=None, description="With for_each, in place of an agent")
    requires: list[Name] = []
    repo: Name | None = Field(default=None, description="One of the team's `repos`; each attempt gets a worktree")
    writes: list[str] | str = Field(default=[], description="The paths that it may change. Default: it is read-only")
    source: list[str] | str | None = Field(default=None, alias="from", description="For `merge`: whose commits")
    into: str | None = Field(default=None, description="For `merge`: the branch. Default: waybill/RUN")
    accept: list[Check] = []
    on_failure: OnFailure | None = Field(default=None, description="Default: the enclosing step's, or the plan's")
    max_attempts: int = Field(default=3, ge=1, le=1_000)
    retry_delay: Seconds = Field(default=1.0, description="Before the second attempt; it doubles for each later one")
    timeout: Seconds | None = Field(default=None, description="For one attempt. Default: 6h, or 7d for a person")
    repeatable: bool = Field(default=True, description="If false, a person decides when an attempt is cut short")
    max_parallel: int | None = Field(default=None, ge=1, description="With for_each: attempts at once, over all items")
    tolerate: Share | None = Field(default=None, description="With for_each: the share of items that may fail")
    max_rounds: int = Field(
        default=1, ge=1, le=100, description="A failed check sends the step back, with its findings"
    )
    resumes: str | None = Field(
        default=None, description="An earlier step whose model or coding agent's session it goes on with"
    )
    decider: str | None = Field(default=None, description="The agent that decides about a failure. Default: commander")
    stop: list[Stop] = []
    form: dict[Name, FormField] | None = Field(default=None, min_length=1, description="What `agent: user` is asked")
    wait_timeout: Seconds | None = Field(default=None, description="For each wait on a person. Default: 7d")
    fallback: Fallback = Field(default="fail", description="When nobody answers in time")
    budget: Budget | None = Field(default=None, description="With for_each: for all items together")
    item_budget: Budget | None = Field(default=None, description="With for_each: for each item")
    keys: list[str] = Field(
        default=[], description="Held while it runs; by one step at a time, unless the team says more"
    )
    priority: Priority | None = Field(
        default=None, description="Higher goes first. Default: the enclosing step's or plan's"
    )

    @property
    def merged_steps(self) -> list[str]:
        return [self.source] if isinstance(self.source, str) else self.source or []


class Plan(Document):
    name: str | None = None
    goal: str | None = Field(default=None, description="What the run is for; a replan that changes it needs confirming")
    ask: Ask | None = None
    inputs: dict[Name, InputSpec] = {}
    budget: Budget | None = None
    on_failure: OnFailure = "ask_commander"
    serial: bool = Field(default=False, description="One attempt at a time, in the order that steps become ready")
    priority: Priority = 0
    steps: list[PlanStep] = Field(min_length=1)
    output: JsonValue = Field(default=None, description="Default: the last step's output")

    def as_data(self) -> dict[str, Any]:
        """The form that is stored and sent. Unset keys stay out, since `default: null` differs from no default."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)
