"""Adds the table of operations to the OpenAPI document."""

from typing import Any

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from waybill.operations.table import OPERATIONS

_ERROR = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
_FAILURES = {
    "400": "The request is wrong, and nothing was changed",
    "401": "The token is missing or wrong",
    "404": "It names something that does not exist",
    "409": "It disagrees with what is stored",
    "413": "Its body is too large",
    "503": "A server cannot be reached; the same request may work later",
}


def describe(document: dict[str, Any]) -> dict[str, Any]:
    models: list[tuple[Any, JsonSchemaMode]] = [(operation.input, "validation") for operation in OPERATIONS]
    models += [(operation.output, "serialization") for operation in OPERATIONS]
    references, schemas = models_json_schema(models, ref_template="#/components/schemas/{model}")
    components = document.setdefault("components", {})
    components["schemas"] = components.get("schemas", {}) | schemas["$defs"] | {"Error": _ERROR}
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    error = _json({"$ref": "#/components/schemas/Error"})
    for operation in OPERATIONS:
        responses = {"200": {"description": "Success", **_json(references[operation.output, "serialization"])}}
        responses |= {status: {"description": meaning, **error} for status, meaning in _FAILURES.items()}
        document["paths"][operation.path] = {
            "post": {
                "operationId": operation.name.replace("/", "_"),
                "description": operation.handler.__doc__,
                "x-role": operation.role,
                "requestBody": _json(references[operation.input, "validation"]),
                "responses": responses,
            }
        }
    return document


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}
