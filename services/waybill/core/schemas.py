"""JSON Schema checks, which fetch nothing and whose patterns match in linear time."""

from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_FINDINGS, MAX_INLINE_BYTES
from waybill.core.encoding import encode, shorten
from waybill.core.lookup import path_text
from waybill.core.schema_sizes import size_fault
from waybill.core.schema_words import unknown_keywords

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_FINDING_CHARS = 300
_TYPES = 'the types are object, array, string, number, integer, boolean and "null", in quotes'


def schema_findings(schema: dict[str, Any], data: Any) -> list[str]:
    """Empty if the data matches. Raises StepError if the schema is not valid."""
    import jsonschema_rs

    validator = _validator(schema)
    try:
        validator.validate(data)
        return []
    except jsonschema_rs.ValidationError as first:
        # iter_errors finds every error before it yields one, which takes seconds on a large value.
        small = len(encode(data)) <= MAX_INLINE_BYTES
        errors = list(islice(validator.iter_errors(data), MAX_FINDINGS + 1)) if small else [first]
    except ValueError as error:
        return [shorten(f"output: it cannot be checked: {error}", _FINDING_CHARS)]
    findings = [
        shorten(f"{path_text(error.instance_path, 'output')}: {error.message}", _FINDING_CHARS) for error in errors
    ]
    if len(findings) > MAX_FINDINGS:
        findings[-1] = "and more"
    return findings


def schema_fault(schema: dict[str, Any]) -> str | None:
    for at, cause in unknown_keywords(schema):
        return _placed(at, cause)
    if too_large := size_fault(schema):
        return too_large
    try:
        _validator(schema)
    except StepError as error:
        return str(error)
    return None


def _placed(at: Sequence[str | int], cause: str) -> str:
    return f"at {path_text(at)}, {cause}" if at else cause


def _validator(schema: dict[str, Any]) -> "Validator":
    import jsonschema_rs

    try:
        return jsonschema_rs.validator_for(
            schema, offline=True, validate_formats=True, pattern_options=jsonschema_rs.RegexOptions()
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        cause = shorten(str(getattr(error, "message", error)), _FINDING_CHARS)
        if cause.endswith('is not a "regex"'):
            cause += "; patterns may not look ahead, look behind or refer back"
        at = getattr(error, "instance_path", [])
        if at[-1:] == ["type"]:
            cause = f"{shorten(encode(getattr(error, 'instance', None)).decode(), 60)} is not a type; {_TYPES}"
        elif "Retrieval is disabled" in cause:
            cause += "; copy that schema under $defs, and refer to it as '#/$defs/NAME'"
        raise StepError(f"not a valid JSON Schema: {_placed(at, cause)}") from None
