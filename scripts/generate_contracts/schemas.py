"""JSON Schemas of what Waybill reads and writes."""

from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from waybill.contracts.envelope import Envelope
from waybill.contracts.heartbeat import Heartbeat
from waybill.contracts.plan import Plan
from waybill.contracts.receipt import ChainedReceipt
from waybill.contracts.team import Team

TYPES: dict[str, Any] = {
    "envelope": Envelope,
    "heartbeat": Heartbeat,
    "plan": Plan,
    "team": Team,
    "receipt": ChainedReceipt,
}


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # they would only repeat each field's name


def schemas() -> dict[str, dict[str, Any]]:
    return {
        name: {
            "$schema": GenerateJsonSchema.schema_dialect,
            **TypeAdapter(kind).json_schema(schema_generator=_WithoutFieldTitles),
            "title": f"Waybill {name}",
        }
        for name, kind in TYPES.items()
    }
