"""JSON Schema checks, which fetch nothing and whose patterns match in linear time."""

from itertools import islice
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_FINDINGS, MAX_INLINE_BYTES, MAX_SCHEMA_APPLICATIONS
from waybill.core.encoding import encode, shorten
from waybill.core.lookup import path_text

if TYPE_CHECKING:
    from jsonschema_rs import Validator

_FINDING_CHARS = 300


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
    try:
        _validator(schema)
        if _most_applications(schema) > MAX_SCHEMA_APPLICATIONS:
            return f"its $refs would check one value more than {MAX_SCHEMA_APPLICATIONS} times; simplify it"
    except StepError as error:
        return str(error)
    except RecursionError:
        return "its chain of $refs is too long; simplify it"
    return None


def _most_applications(root: dict[str, Any]) -> int:
    """How many subschemas may apply to one value. It doubles with each definition that names the next twice."""
    counts: dict[int, int] = {}

    def count(schema: Any) -> int:
        if not isinstance(schema, dict):
            return 0
        if id(schema) not in counts:
            counts[id(schema)] = 1  # what a cycle finds
            parts = [schema.get(key) for key in ("not", "if", "then", "else")] + [_target(root, schema.get("$ref"))]
            for key in ("allOf", "anyOf", "oneOf"):
                parts += schema[key] if isinstance(schema.get(key), list) else []
            counts[id(schema)] += sum(map(count, parts))
        return counts[id(schema)]

    def most(part: Any) -> int:
        inner = part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
        return max([count(part), *map(most, inner)])

    return most(root)


def _target(part: Any, reference: Any) -> Any:
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return None
    for key in unquote(reference).split("/")[1:]:
        part = part.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(part, dict) else None
    return part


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
        raise StepError(f"not a valid JSON Schema: {cause}") from None
