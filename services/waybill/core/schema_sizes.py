"""How much work a JSON Schema can make, told from its text."""

import math
import re
from typing import Any
from urllib.parse import unquote

from waybill.contracts.limits import MAX_SCHEMA_APPLICATIONS, MAX_SCHEMA_PATTERN_CHARS

_COMMIT_WORK = 1_000_000  # a schema's weight times a value's bytes
_BUILDING_BYTES = 500  # to build the validator takes about as long as to check so many
_HEAVIEST = _COMMIT_WORK // _BUILDING_BYTES
_LIGHT = 20
_UNICODE_CLASS_CHARS = 40
_PIECE = re.compile(r"\{(?:\d{1,9},)?(?P<count>\d{1,9}),?\}|\[(?:\\.|[^]\\])*+]?|\\[pP]\{\w*}|\\.|.", re.DOTALL)
# With these, the work is not told by following pointers from the root.
_UNPREDICTABLE = ("$dynamicRef", "$recursiveRef", "unevaluatedItems", "unevaluatedProperties")


def is_quick(schema: dict[str, Any], size_bytes: int) -> bool:
    """Whether a value of this size is surely checked within milliseconds."""
    return _weight(schema) * (size_bytes + _BUILDING_BYTES) <= _COMMIT_WORK


def is_light(schema: dict[str, Any]) -> bool:
    """Whether to check a value of any size takes about as long as to read it."""
    return _weight(schema) <= _LIGHT


def _weight(root: dict[str, Any]) -> float:
    """Its parts, with each $ref written out. Infinite if they are many, as in a recursive schema."""
    weight, pending = 0, list[Any]([root])
    while pending:
        part = pending.pop()
        weight += 1
        if isinstance(part, dict | list) and weight + len(part) > _HEAVIEST:
            return math.inf
        if isinstance(part, list):
            pending += part
        elif isinstance(part, dict):
            is_rebased = part is not root and any(isinstance(part.get(key), str) for key in ("$id", "id"))
            if is_rebased or any(key in part for key in _UNPREDICTABLE):
                return math.inf
            if isinstance(reference := part.get("$ref"), str):
                if (target := _target(root, reference)) is None:
                    return math.inf
                pending.append(target)
            weight += sum(map(_written_out, _patterns_of(part)))
            pending += part.values()
    return weight


def size_fault(schema: dict[str, Any]) -> str | None:
    """To be asked before the schema is compiled, which is slow for what this refuses."""
    if sum(map(_written_out, _all_patterns(schema))) > MAX_SCHEMA_PATTERN_CHARS:
        limit = f"{MAX_SCHEMA_PATTERN_CHARS:,} characters"
        return f"with their repeats written out, its patterns have more than {limit}; bound a length with maxLength"
    try:
        if _most_applications(schema) > MAX_SCHEMA_APPLICATIONS:
            return f"its $refs would check one value more than {MAX_SCHEMA_APPLICATIONS} times; simplify it"
    except RecursionError:
        return "its chain of $refs is too long; simplify it"
    return None


def _patterns_of(part: dict[str, Any]) -> list[str]:
    keyed = part.get("patternProperties")
    return [
        each for each in (part.get("pattern"), *(keyed if isinstance(keyed, dict) else ())) if isinstance(each, str)
    ]


def _all_patterns(part: Any) -> set[str]:
    if isinstance(part, dict):
        return set(_patterns_of(part)).union(*map(_all_patterns, part.values()))
    return set().union(*map(_all_patterns, part)) if isinstance(part, list) else set()


def _written_out(pattern: str) -> int:
    """About how long a pattern is with `a{3}` as `aaa`."""
    if len(pattern) > MAX_SCHEMA_PATTERN_CHARS:
        return len(pattern)
    groups, last = [0], 0  # the size so far of each open group, and of what a repeat would apply to
    for piece in _PIECE.finditer(pattern):
        if piece[0] == "(":
            groups.append(0)
        elif piece["count"]:
            groups[-1] += min(last * max(int(piece["count"]) - 1, 0), MAX_SCHEMA_PATTERN_CHARS)
        else:
            is_end = piece[0] == ")" and len(groups) > 1
            last = groups.pop() if is_end else _UNICODE_CLASS_CHARS if "\\p" in piece[0].lower() else 1
            groups[-1] += last
    return sum(groups)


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
