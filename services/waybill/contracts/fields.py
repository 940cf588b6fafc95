"""What plan and team files have in common."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

# Lengths stay out of patterns with \w: a counted repeat of all Unicode's letters takes tens of milliseconds to compile.
NAME_PATTERN = r"^[\w][\w-]*$"
MAX_NAME_CHARS = 64
Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=MAX_NAME_CHARS)]
# Agents and projects name queues and logins, so they keep to ASCII.
QUEUE_NAME_PATTERN = r"^[A-Za-z0-9_][A-Za-z0-9_-]{0,47}$"
QueueName = Annotated[str, Field(pattern=QUEUE_NAME_PATTERN)]
RunId = Annotated[str, Field(pattern=r"^[\w][\w.@:+-]*$", max_length=128)]

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"


def parse_seconds(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(f"{text!r} is not a duration; write it like 500ms, 30s, 15m, 1h30m or 7d")
    return sum(float(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(_PART, text))


def duration_text(seconds: float) -> str:
    """As a plan would write it."""
    unit = next((unit for unit in "dhm" if seconds % _UNIT_SECONDS[unit] == 0), "s")
    return f"{seconds / _UNIT_SECONDS[unit]:.10g}{unit}"


Seconds = Annotated[
    float, Field(gt=0, le=3650 * 86400), BeforeValidator(parse_seconds, json_schema_input_type=float | str)
]


def _parse_share(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    if not re.fullmatch(r"\d+(\.\d+)?\s*%", text):
        raise ValueError(f"{text!r} is not a share; write it like 5% or 0.05")
    return float(text.rstrip("% ")) / 100


Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_parse_share, json_schema_input_type=float | str)]


def seconds_between(rate: str) -> float:
    """For a rate such as `60/m` or `5/10s`."""
    match = re.fullmatch(rf"([1-9]\d{{0,8}})\s*/\s*(\d*)({'|'.join(_UNIT_SECONDS)})", rate)
    if match is None or not int(match[2] or 1):
        raise ValueError(f"{rate!r} is not a rate; write it like 10/s, 60/m, 1000/h or 5/10s")
    return int(match[2] or 1) * _UNIT_SECONDS[match[3]] / int(match[1])


Rate = Annotated[str, AfterValidator(lambda rate: seconds_between(rate) and rate)]


class Document(BaseModel):
    """Written by people, so an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
