"""A job file, and the plan that each of its stages becomes."""

from typing import Any

from pydantic import Field, JsonValue

from waybill.batches.taxonomy import Taxonomy
from waybill.contracts.fields import Document, Name, Share
from waybill.contracts.limits import MAX_BATCH_ITEMS
from waybill.contracts.plan import Budget, PlanStep

# What a job decides itself, of all that a step may say.
FIXED_OPTIONS = ("input", "input_from", "files", "wait_for", "when", "for_each", "steps", "stop", "form", "fallback")
# Single answers are checked when they are gathered, so that a bad one does not fail its batch.
_HAS_ANSWERS = {"type": "object", "required": ["answers"], "properties": {"answers": {"type": "array"}}}
DEFAULT_BATCH_ITEMS = 50


class BatchSize(Document):
    """A batch ends at whichever it reaches first."""

    items: int | None = Field(default=None, ge=1, le=MAX_BATCH_ITEMS)
    tokens: int | None = Field(default=None, ge=1, description="An estimate, for the items alone")

    @property
    def most_items(self) -> int:
        return self.items or (MAX_BATCH_ITEMS if self.tokens else DEFAULT_BATCH_ITEMS)


class Stage(PlanStep):
    """A step that is run for each batch. Its id is by default its agent's name."""

    id: Name = "stage"
    prompt: str | None = None
    model: str | None = None
    options: dict[str, JsonValue] = Field(default={}, description="Anything else that the agent should be told")
    source_files: list[str] | None = Field(
        default=None, alias="sources", description="Files that decide its answers, beside the agent's code; [] for none"
    )
    batch: BatchSize = Field(default_factory=BatchSize)
    max_asks: int = Field(default=3, ge=1, le=10, description="For an item that gets no valid answer")
    min_confidence: Share = Field(default=0, description="A label with less counts as an abstention")

    def plan(self, name: str, budget: Budget | None = None) -> dict[str, Any]:
        step = self.model_dump(mode="json", by_alias=True, exclude_unset=True, include=set(PlanStep.model_fields))
        step |= {"id": self.id, "for_each": "{{ inputs.batches }}", "input_from": "{{ item }}"}
        step["accept"] = [{"schema": _HAS_ANSWERS}, *step.get("accept", ())]
        if self.decider is None:
            step.setdefault("on_failure", "continue")  # its items are asked again, in smaller batches
        inputs = {"batches": {"type": "json"}, "ticket": {"type": "json"}}
        plan = {"name": name, "inputs": inputs, "steps": [step], "output": None}
        return plan | ({"budget": budget.model_dump(exclude_none=True)} if budget else {})


class JobDocument(Stage):
    """With `stages`, its own stage keys are their defaults. Its `budget` is for the whole job."""

    name: Name | None = None
    taxonomy: Taxonomy
    stages: list[Stage] | None = Field(default=None, min_length=1)
