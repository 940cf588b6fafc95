"""Runs templates. Look-ups, comparisons and text are done here, where minijinja would let a mistake pass."""

import json
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from waybill.contracts.errors import StepError
from waybill.contracts.limits import (
    COMMIT_TEMPLATE_BYTES,
    COMMIT_TEMPLATE_FUEL,
    MAX_REPEATED_ARGUMENT_CHARS,
    MAX_TEMPLATE_BYTES,
    MAX_TEMPLATE_FUEL,
)
from waybill.core.encoding import encode, shorten
from waybill.core.lookup import Keys, Missing, describe, look_up

if TYPE_CHECKING:
    from minijinja import Environment

_BYTES_PER_VALUE = 32
_BYTES_PER_WRAPPED_CHAR = 256  # the time to wrap a line grows faster than its length
_FORMAT_FIELD = re.compile(r"%%|%(?:\((?P<key>[^)]*)\))?(?P<size>[-#+ \d.*]*)")
_TOO_MUCH = "it takes more work or memory than a template may; let an agent compute it"
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ORDER_WORDS = {"lt": "<", "lessthan": "<", "le": "<=", "gt": ">", "greaterthan": ">", "ge": ">="}
_FALSE_WORDS = ("", "false", "no", "off", "0")


class TemplateError(StepError):
    """`where` is the place of the faulty string inside the template's value."""

    where: Keys = ()


class NotBrief(Exception):
    """A rendering needs more than the small allowance that it was given."""


def fault(tag: str, cause: object) -> TemplateError:
    return TemplateError(f"{shorten(' '.join(tag.split()), 200)}: {shorten(str(cause), 600)}")


class Rendering:
    """One rendering and its allowance. The code that template_syntax writes knows it as `w`."""

    absent = object()

    def __init__(self, context: Mapping[str, Any], *, briefly: bool = False) -> None:
        self.context = context
        self.written: dict[int, list[Any]] = {}
        self._briefly = briefly
        self._bytes_left = COMMIT_TEMPLATE_BYTES if briefly else MAX_TEMPLATE_BYTES
        self._tag = 0

    def run(self, program: str, tags: Sequence[str]) -> None:
        import minijinja

        try:
            _environment(COMMIT_TEMPLATE_FUEL if self._briefly else MAX_TEMPLATE_FUEL).render_str(program, w=self)
        except minijinja.TemplateError as error:
            if self._briefly and error.kind == "OutOfFuel":
                raise NotBrief from None
            cause = _TOO_MUCH if error.kind == "OutOfFuel" else error.detail or error.message.partition(" (in <")[0]
            raise fault(tags[self._tag], cause) from None
        except (Missing, StepError, TypeError, ValueError, OverflowError, AttributeError, RecursionError) as error:
            raise fault(tags[self._tag], error) from None

    def enter(self, tag: int) -> None:
        self._tag = tag

    def write(self, slot: int, value: Any) -> None:
        self.written.setdefault(slot, []).append(self.text(value))

    def give(self, slot: int, value: Any) -> None:
        self.written[slot] = [value if isinstance(value, str) else from_json(encode(self.weigh(value)))]

    def get(self, name: str, value: Any, *keys: Any) -> Any:
        if value is self.absent:
            raise StepError(f"{name} has no value")
        value = look_up(name, value, keys)
        return self.weigh(value) if isinstance(value, str) else value  # text is copied into minijinja

    def find(self, name: str, value: Any, *keys: Any) -> Any:
        try:
            return value if value is self.absent else self.get(name, value, *keys)
        except Missing:
            return self.absent

    def found(self, value: Any) -> bool:
        return value is not self.absent

    def plucked(self, items: Any, attribute: Any, default: Any = absent) -> list[Any]:
        keys = [int(key) if key.isdecimal() else key for key in str(attribute).split(".")]
        if not isinstance(items, list | tuple):
            raise StepError(f"{attribute!r} is read from each item of a list, but this is {describe(items)}")
        self._spend(len(items) * _BYTES_PER_VALUE)
        values = []
        for index, item in enumerate(items):
            try:
                values.append(look_up(f"the list's item {index}", item, keys))
            except Missing:
                if default is self.absent:
                    raise
                values.append(self.weigh(default))
        return values

    def each_with(self, items: Any, attribute: Any) -> Any:
        self.plucked(items, attribute)
        return items

    def having(self, items: Any, attribute: Any, wanted: bool) -> list[Any]:
        lacking = object()
        values = self.plucked(items, attribute, lacking)
        return [item for item, value in zip(items, values, strict=True) if (value is not lacking) == wanted]

    def all_found(self, values: list[Any]) -> list[Any]:
        return [
            self.get(f"the list's item {index} is empty, so the filter", value) for index, value in enumerate(values)
        ]

    def holds(self, member: Any, container: Any) -> bool:
        if isinstance(container, list | tuple):
            self._spend(len(container))
        try:
            return member in container
        except TypeError:
            raise StepError(f"cannot look for {describe(member)} in {describe(container)}") from None

    def ordered(self, *chain: Any) -> bool:
        for left, sign, right in zip(chain[::2], chain[1::2], chain[2::2], strict=False):
            try:
                if not _ORDERS[sign](left, right):
                    return False
            except TypeError:
                hint = "; '| int' or '| float' makes a number of text" if str in (type(left), type(right)) else ""
                raise StepError(f"cannot compare {describe(left)} with {describe(right)}{hint}") from None
        return True

    def numeral(self, value: Any) -> Any:
        """A command's output is often padded."""
        if not isinstance(value, str):
            return value
        try:
            float(value)
        except ValueError:
            raise StepError(f"{describe(value)} is not a number") from None
        return value.strip()

    def short(self, argument: Any) -> Any:
        if len(self.text(argument)) > MAX_REPEATED_ARGUMENT_CHARS:
            raise StepError(f"this filter's arguments may have up to {MAX_REPEATED_ARGUMENT_CHARS} characters")
        return argument

    def to_wrap(self, value: Any) -> str:
        text = self.text(value)
        self._spend(len(text) * _BYTES_PER_WRAPPED_CHAR)
        return text

    def formatted(self, text: str, *values: Any, **named: Any) -> str:
        """minijinja's own does not charge for a named value each time that it is written."""
        given: Any = named or (values[0] if len(values) == 1 and isinstance(values[0], dict) else values)
        for field in _FORMAT_FIELD.finditer(text):
            if "*" in field[0] or field[0].count("(") > 1:
                raise StepError(f"format does not take the field {field[0]!r}")
            self._spend(_BYTES_PER_VALUE + sum(map(int, re.findall(r"\d+", field["size"] or ""))))
            if field["key"] is not None:
                self.weigh(look_up("what is formatted", given, [field["key"]]))
        return str(text % self.weigh(given))

    def looped(self, items: Any) -> Any:
        if not isinstance(items, list | tuple | dict):
            raise StepError(f"a loop takes a list or a map, not {describe(items)}")
        return items

    def factor(self, value: Any) -> Any:
        """A repeated list costs no fuel until it is written out, and then no limit stops it."""
        if isinstance(value, list | tuple):
            raise StepError("'*' takes numbers and text, not a list")
        return value

    def text(self, value: Any) -> str:
        self.weigh(value)
        return value if isinstance(value, str) else self.tojson(value)

    def tojson(self, value: Any, indent: int | None = None) -> str:
        if indent is not None and not 0 <= indent <= 8:
            raise StepError(f"tojson indents by 0 to 8 spaces, not {indent}")
        return json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent)

    def weigh(self, value: Any) -> Any:
        """Charges for the value as written out, however many of its parts are shared in memory."""
        pending = [value]
        while pending:
            part = pending.pop()
            if isinstance(part, str):
                self._spend(len(part))
            elif isinstance(part, list | tuple | dict):
                self._spend(len(part) * _BYTES_PER_VALUE)
                pending.extend(part)
                if isinstance(part, dict):
                    pending.extend(part.values())
        return value

    def _spend(self, size_bytes: int) -> None:
        self._bytes_left -= size_bytes
        if self._bytes_left < 0:
            raise NotBrief if self._briefly else StepError(_TOO_MUCH)


def syntax_fault(program: str) -> str | None:
    import minijinja

    try:
        _environment(MAX_TEMPLATE_FUEL).add_template("trial", program)
    except minijinja.TemplateError as error:
        return error.detail or error.message.partition(" (in ")[0]
    return None


def _default(rendering: Rendering, value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    return rendering.weigh(default_value) if value is rendering.absent or (boolean and not value) else value


def _bool(_: Rendering, value: Any) -> bool:
    return value.strip().lower() not in _FALSE_WORDS if isinstance(value, str) else bool(value)


def _ordering(sign: str) -> Callable[[Rendering, Any, Any], bool]:
    """As a test, which `select` and `selectattr` apply too."""
    return lambda rendering, left, right: rendering.ordered(left, sign, rendering.weigh(right))


def _join(rendering: Rendering, items: Any, d: str = "", attribute: Any = None) -> str:
    if not isinstance(items, list | tuple | dict):
        raise StepError(f"join takes a list, not {describe(items)}")
    if attribute is not None:
        items = rendering.plucked(items, attribute)
    rendering.weigh([d] * len(items))
    return str(d).join(map(rendering.text, items))


def _tojson(rendering: Rendering, value: Any, indent: int | None = None) -> str:
    return rendering.tojson(rendering.weigh(value), indent)


@cache
def _environment(fuel: int) -> "Environment":
    import minijinja

    def bound(function: Callable[..., Any]) -> Any:
        return minijinja.pass_state(lambda state, *args, **named: function(state.lookup("w"), *args, **named))

    filters: dict[str, Callable[..., Any]]
    filters = {"bool": _bool, "default": _default, "join": _join, "string": Rendering.text, "tojson": _tojson}
    filters["format"] = Rendering.formatted
    environment = minijinja.Environment(fuel=fuel, undefined_behavior="strict", debug=False)
    for name, function in filters.items():
        environment.add_filter(name, bound(function))
    for name, sign in (_ORDER_WORDS | {sign: sign for sign in _ORDERS}).items():
        environment.add_test(name, bound(_ordering(sign)))
    return environment
