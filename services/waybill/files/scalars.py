"""What an unquoted word means. That depends on its field, so the word is kept until the field is known."""

import math
import re
from decimal import Decimal

NULLS = ("", "~", "null", "Null", "NULL")
BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,299})(\.[0-9]+)?|(\.[0-9]+))([eE][-+]?[0-9]{1,4})?")


class Unquoted(str):
    __slots__ = ()


class JsonWord(Unquoted):
    """In a JSON file, where text is always quoted, so that a number is surely a number."""

    __slots__ = ()


def as_number(word: str) -> int | float | None:
    match = _NUMBER.fullmatch(word)
    if match is None:
        return None
    number = float(word) if match.lastindex else int(word)
    return number if math.isfinite(number) else None


def free_value(word: Unquoted) -> str | int | float | bool | None:
    """Where any JSON value may stand. `no`, `0123`, `12:30` and dates are text; `1.10` and `1e3` are refused."""
    if word in NULLS:
        return None
    if word in BOOLEANS:
        return BOOLEANS[word]
    number = as_number(word)
    if number is None:
        if isinstance(word, JsonWord):
            raise ValueError(f"{word[:30]} is not a number that JSON can carry")
        return str(word)
    if isinstance(number, float) and not isinstance(word, JsonWord):
        could_be_text = re.search(r"\.[0-9]+0$|^\.|[eE][0-9]", word) or Decimal(word) != Decimal(repr(number))
        if could_be_text:
            raise ValueError(
                f'{word} could be a number or text; write {number!r} for the number, or "{word}" in quotes'
            )
    return number
