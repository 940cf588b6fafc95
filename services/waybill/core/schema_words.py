"""Keywords that JSON Schema does not have. A validator passes over them, so a slip would let any output through."""

from collections.abc import Iterator
from typing import Any

from waybill.contracts.errors import nearest
from waybill.core.lookup import Keys

_HOLD_SCHEMAS = frozenset({
    "additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "contentSchema", "else", "if", "items",
    "not", "oneOf", "prefixItems", "propertyNames", "then", "unevaluatedItems", "unevaluatedProperties",
})  # fmt: skip
_NAME_SCHEMAS = frozenset({
    "$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties",
})  # fmt: skip
# Of drafts 4 to 2020-12, and the notes that pydantic and OpenAPI add.
_KEYWORDS = _HOLD_SCHEMAS | _NAME_SCHEMAS | {
    "$anchor", "$comment", "$dynamicAnchor", "$dynamicRef", "$id", "$recursiveAnchor", "$recursiveRef", "$ref",
    "$schema", "$vocabulary", "const", "contentEncoding", "contentMediaType", "default", "dependentRequired",
    "deprecated", "description", "discriminator", "enum", "example", "examples", "exclusiveMaximum", "exclusiveMinimum",
    "format", "maxContains", "maxItems", "maxLength", "maxProperties", "maximum", "minContains", "minItems",
    "minLength", "minProperties", "minimum", "multipleOf", "pattern", "readOnly", "required", "title", "type",
    "uniqueItems", "writeOnly",
}  # fmt: skip


def unknown_keywords(schema: Any, at: Keys = ()) -> Iterator[tuple[Keys, str]]:
    """The place of each, and what to do about it."""
    if isinstance(schema, list):
        for index, part in enumerate(schema):
            yield from unknown_keywords(part, (*at, index))
    elif isinstance(schema, dict):
        for key, part in schema.items():
            if key in _HOLD_SCHEMAS:
                yield from unknown_keywords(part, (*at, key))
            elif key in _NAME_SCHEMAS and isinstance(part, dict):
                for name, inner in part.items():
                    yield from unknown_keywords(inner, (*at, key, name))
            elif not (key in _KEYWORDS or key.startswith("x-") or (key == "id" and "$schema" in schema)):
                hint = nearest(key[:60], _KEYWORDS)
                if "did you mean" not in hint:
                    hint = "; a field goes under 'properties', and a note of your own begins with 'x-'"
                yield at, f"{key[:60]!r} is no keyword of JSON Schema, so it would check nothing{hint}"
