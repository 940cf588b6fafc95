"""Adds the table of operations, and what the guard does to every route, to the OpenAPI document."""

from typing import Any

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from waybill.contracts.fields import QUEUE_NAME_PATTERN
from waybill.operations.statuses import PROJECT_HEADER
from waybill.operations.table import OPERATIONS

_ABOUT = (
    "Each operation is a POST with a JSON body. `x-role` is the role that a route needs, and `x-also-role` a second "
    "one. `admin` includes every role, and every role includes `read`."
)
_ERROR = {
    "type": "object",
    "properties": {
        "error": {"type": "string", "description": "What failed, and what to do"},
        "rule": {"type": "string", "description": "The rule that refused it, for programs"},
    },
    "required": ["error", "rule"],
}
_FAILURES = {
    "400": "The request is wrong, and nothing was changed",
    "401": "The token is missing, wrong, revoked or expired",
    "403": "The token lacks the role, or belongs to another project",
    "404": "It names something that does not exist",
    "409": "It disagrees with what is stored",
    "413": "Its body is too large",
    "429": "The token is past its limit on requests; try again in a second",
    "503": "A server cannot be reached; the same request may work later",
}
_PROJECT = {
    "name": PROJECT_HEADER,
    "in": "header",
    "schema": {"type": "string", "pattern": QUEUE_NAME_PATTERN},
    "description": "By default, the token's own. Only the operator's token may name another",
}


def describe(document: dict[str, Any]) -> dict[str, Any]:
    models: list[tuple[Any, JsonSchemaMode]] = [(operation.input, "validation") for operation in OPERATIONS]
    models += [(operation.output, "serialization") for operation in OPERATIONS]
    references, schemas = models_json_schema(models, ref_template="#/components/schemas/{model}")
    components = document.setdefault("components", {})
    components["schemas"] = components.get("schemas", {}) | schemas["$defs"] | {"Error": _ERROR}
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    components["parameters"] = {"project": _PROJECT}
    error = _json({"$ref": "#/components/schemas/Error"})
    components["responses"] = {status: {"description": meaning, **error} for status, meaning in _FAILURES.items()}
    document["security"], document["info"]["description"] = [{"token": []}], _ABOUT
    for operation in OPERATIONS:
        needs_body = any(field.is_required() for field in operation.input.model_fields.values())
        document["paths"][operation.path] = {
            "post": {
                "operationId": operation.name.replace("/", "_"),
                "description": operation.handler.__doc__,
                "x-role": operation.role,
                **({"x-also-role": operation.also} if operation.also else {}),
                "requestBody": {"required": needs_body, **_json(references[operation.input, "validation"])},
                "responses": {
                    "200": {"description": "Success", **_json(references[operation.output, "serialization"])}
                },
            }
        }
    for methods in document["paths"].values():
        for method, route in methods.items():
            route["responses"].pop("422", None)  # FastAPI's own, which no route here gives
            if route.get("security") != []:
                _add_guard(route, has_body=method != "head")
    document["paths"]["/readyz"]["get"]["responses"]["503"] = {"$ref": "#/components/responses/503"}
    return document


def _add_guard(route: dict[str, Any], *, has_body: bool) -> None:
    route["parameters"] = [*route.get("parameters", ()), {"$ref": "#/components/parameters/project"}]
    for status, meaning in _FAILURES.items():
        failure = {"$ref": f"#/components/responses/{status}"} if has_body else {"description": meaning}
        route["responses"].setdefault(status, failure)


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}
