"""JSON Schema checks, which fetch nothing and whose patterns match in linear time."""

from itertools import islice
from typing import TYPE_CHECKING, Any

from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_FINDINGS
from waybill.core.encoding import shorten

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_FINDING_CHARS = 300


def schema_findings(schema: dict[str, Any], data: Any) -> list[str]:
    """Empty if the data matches. Raises StepError for a schema that `schema_fault` refuses."""
    validator = _validator(schema)
    try:
        if validator.is_valid(data):
            return []
        errors = list(islice(validator.iter_errors(data), MAX_FINDINGS + 1))
    except ValueError as error:
        return [shorten(f"output: it cannot be checked: {error}", _FINDING_CHARS)]
    findings = [
        shorten(f"{_place('output', error.instance_path)}: {error.message}", _FINDING_CHARS) for error in errors
    ]
    if len(findings) > MAX_FINDINGS:
        findings[-1] = "and more"
    return findings


def schema_fault(schema: dict[str, Any]) -> str | None:
    try:
        _validator(schema)
    except StepError as error:
        return str(error)
    return None


def _validator(schema: dict[str, Any]) -> "Validator":
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for(
            schema, offline=True, validate_formats=True, pattern_options=jsonschema_rs.RegexOptions()
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = shorten(str(getattr(error, "message", error)), _FINDING_CHARS)
        raise StepError(f"not a valid JSON Schema: {cause}") from None


def _place(root: str, path: list[str | int]) -> str:
    return root + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
