"""What a model must return: text, JSON by a schema, or a checker's verdict."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic_ai import ModelRetry, StructuredDict, UserError
from pydantic_core import to_json

from waybill.agents.model.session import Session
from waybill.schema_process import bounded_findings

_FINDING = {
    "type": "object",
    "properties": {
        "problem": {"type": "string"},
        "evidence": {"type": "string", "description": "Where it shows: a quotation, a file and line, or a test"},
        "blocking": {"type": "boolean", "description": "Whether the work must not pass until it is mended"},
    },
    "required": ["problem"],
}
_VERDICT = {
    "type": "object",
    "properties": {"findings": {"type": "array", "items": _FINDING}, "pass": {"type": "boolean"}},
    "required": ["pass"],
}
_ROOT_KEYS = ("$schema", "$defs", "definitions")


class Shape(NamedTuple):
    output_type: Any = str
    validate: Callable[[Any], Any] | None = None


def shape_of(session: Session) -> Shape:
    spec = session.setup.spec
    if session.attempt.purpose == "check":
        return json_shape(_VERDICT)
    own = spec.output_schema or ({"type": "object"} if spec.output == "json" else None)
    schema = session.attempt.terms["output_schema"] or own
    return json_shape(schema, also=spec.output_schema) if schema else Shape()


def json_shape(schema: dict[str, Any], also: dict[str, Any] | None = None) -> Shape:
    """Providers take only an object, so anything else is asked for as its `result`."""
    is_object = schema.get("type") == "object"
    asked = schema
    if not is_object:
        inner = {key: part for key, part in schema.items() if key not in _ROOT_KEYS}
        asked = {key: part for key, part in schema.items() if key in _ROOT_KEYS}
        asked |= {"type": "object", "properties": {"result": inner}, "required": ["result"]}

    def validate(output: dict[str, Any]) -> Any:
        if not is_object and "result" not in output:
            raise ModelRetry("Give the output as the value of `result`.")
        data = output if is_object else output["result"]
        if problems := bounded_findings(schema, data) or (also and bounded_findings(also, data)):
            raise ModelRetry("; ".join(problems))
        return data

    try:
        return Shape(StructuredDict(asked), validate)
    except UserError:  # it takes no schema that refers to itself, so the model gets that one as text
        told = f"The final result. It must match this JSON Schema: {to_json(asked).decode()}"
        return Shape(StructuredDict({"type": "object", "additionalProperties": True}, description=told), validate)
