"""What plan and team files have in common."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

NAME_PATTERN = r"^[\w][\w-]{0,63}$"
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
# Agents and projects name queues and logins, so they keep to ASCII.
QueueName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]{0,47}$")]
RunId = Annotated[str, Field(pattern=r"^[\w][\w.@:+-]{0,127}$")]

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)\s*"


def parse_seconds(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(f"{text!r} is not a duration; write it like 500ms, 30s, 15m, 1h30m or 7d")
    return sum(float(count) * _UNIT_SECONDS[unit] for count, unit in re.findall(_PART, text))


Seconds = Annotated[
    float, Field(gt=0, le=3650 * 86400), BeforeValidator(parse_seconds, json_schema_input_type=float | str)
]


class Document(BaseModel):
    """Written by people, so an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
