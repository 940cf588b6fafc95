"""Checking a plan without running it."""

from typing import Any

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.fields import Document
from waybill.core.validation import bind_inputs
from waybill.operations.backend import Backend
from waybill.operations.plans import agents_of
from waybill.operations.submitting import check_plan


class ValidateRequest(Document):
    plan: dict[str, Any]
    inputs: dict[str, Any] | None = Field(default=None, description="Checked only if given")


class Validated(Message):
    valid: bool = Field(description="Always true: a plan with faults is refused, as `submit` would refuse it")
    steps: int
    agents: list[str]


async def validate(backend: Backend, request: ValidateRequest) -> Validated:
    """Check a plan against the team, and any inputs against the plan. Nothing is stored or run."""
    graph = backend.plans.compile(request.plan)
    await check_plan(backend, graph)
    if request.inputs is not None:
        bind_inputs(graph.plan, request.inputs)
    return Validated(valid=True, steps=len(graph.nodes) - 1, agents=sorted(agents_of(graph)))
