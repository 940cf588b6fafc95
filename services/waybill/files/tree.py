"""Builds maps and lists from libyaml's events. It gives no word a type, and so none of YAML 1.1's surprises."""

import re
from dataclasses import dataclass
from typing import Any

from waybill.contracts.limits import MAX_PLAN_VALUES, MAX_PROBLEMS, MAX_VALUE_DEPTH
from waybill.files.report import QUOTE_TEMPLATE, Unreadable, syntax_fault
from waybill.files.scalars import JsonWord, Unquoted

_NUMBER_SIGN = re.compile(r" #\d")  # as in `input: Fix issue #12`
_NO_KEY = object()

_TOO_DEEP = f"it is nested more than {MAX_VALUE_DEPTH} deep"


class Map(dict[str, Any]):
    __slots__ = ("lines",)
    lines: dict[str | int, int]


class Sequence(list[Any]):
    __slots__ = ("lines",)
    lines: dict[str | int, int]


@dataclass(slots=True)
class _Open:
    """A map or list whose end has not come yet."""

    value: Map | Sequence
    start: Any
    key: Any = _NO_KEY
    key_event: Any = None


def build_tree(name: str, text: str, *, is_json: bool) -> Any:
    import yaml

    builder = _Builder(name, text, JsonWord if is_json else Unquoted)
    handlers = {
        yaml.ScalarEvent: builder.scalar,
        yaml.AliasEvent: builder.alias,
        yaml.MappingStartEvent: lambda event: builder.begin(Map(), event),
        yaml.SequenceStartEvent: lambda event: builder.begin(Sequence(), event),
        yaml.MappingEndEvent: builder.end,
        yaml.SequenceEndEvent: builder.end,
    }
    try:
        for event in yaml.parse(text, yaml.CBaseLoader):
            if handler := handlers.get(type(event)):
                handler(event)
    except yaml.MarkedYAMLError as error:
        line, cause = syntax_fault(error, text)
        is_deep = "nesting depth" in str(error.problem)  # libyaml reads ahead, so it may get there first
        builder.faults.append((line, _TOO_DEEP if is_deep else cause))
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        builder.faults.append((line, f"YAML does not allow the character U+{error.character:04X}; is this UTF-8 text?"))
    if builder.faults:
        raise Unreadable(name, builder.faults)
    return builder.root


class _Builder:
    def __init__(self, name: str, text: str, unquoted: type[Unquoted]) -> None:
        self.root: Any = None
        self.faults: list[tuple[int, str]] = []
        self._name, self._text, self._unquoted = name, text, unquoted
        self._open: list[_Open] = []
        self._anchors: dict[str, Any] = {}
        self._values = 0

    def scalar(self, event: Any) -> None:
        if not event.style and _NUMBER_SIGN.match(self._text, event.end_mark.index):
            self._fault(
                event, "YAML drops ' #' and what follows; put the text in quotes, or a space after a comment's #"
            )
        self._place(event.value if event.style else self._unquoted(event.value), event)

    def alias(self, event: Any) -> None:
        if event.anchor not in self._anchors:
            cause = f"*{event.anchor} names no earlier anchor; if it is text, put it in quotes"
            self._fault(event, cause, fatal=True)
        self._place(self._anchors[event.anchor], event)

    def begin(self, value: Map | Sequence, event: Any) -> None:
        if len(self._open) == MAX_VALUE_DEPTH:
            self._fault(event, _TOO_DEEP, fatal=True)
        value.lines = {}
        self._open.append(_Open(value, event))

    def end(self, _: Any) -> None:
        closed = self._open.pop()
        if isinstance(closed.value, Map) and "<<" in closed.value:
            self._merge(closed.value, closed.start)
        self._place(closed.value, closed.start)

    def _place(self, value: Any, event: Any) -> None:
        self._count(1, event)
        if tag := getattr(event, "tag", None):
            shown = tag.replace("tag:yaml.org,2002:", "!!")
            self._fault(event, f"tags such as {shown} are not supported; if it is text, put it in quotes")
        if event.anchor:
            self._anchors[event.anchor] = value
        if not self._open:
            if value != "" and self.root is not None:
                self._fault(event, "a second document begins here; keep one in each file", fatal=True)
            self.root = self.root if value == "" else value
            return
        parent = self._open[-1]
        if isinstance(parent.value, Sequence):
            parent.value.lines[len(parent.value)] = event.start_mark.line + 1
            parent.value.append(value)
        elif parent.key is _NO_KEY:
            parent.key, parent.key_event = value, event
        else:
            self._pair(parent, parent.value, value)
            parent.key = _NO_KEY

    def _pair(self, parent: _Open, into: Map, value: Any) -> None:
        key, event = parent.key, parent.key_event
        if not isinstance(key, str):
            template = isinstance(key, Map) and event.flow_style
            self._fault(event, QUOTE_TEMPLATE if template else "a key must be text; put it in quotes")
        elif key in into:
            self._fault(event, f"the key {key[:100]!r} is repeated; it is also on line {into.lines[key]}")
        elif isinstance(key, Unquoted) and key[:1].isspace():
            self._fault(event, f"the line is indented with U+{ord(key[0]):04X}; use ordinary spaces")
        else:
            if value == "" and parent.start.flow_style and self._lacks_colon(parent):
                self._fault(
                    event, f"{key[:100]!r} has no value; put a space after ':', and quote text that has a comma"
                )
            into[str(key)] = value
            into.lines[key] = event.start_mark.line + 1

    def _lacks_colon(self, parent: _Open) -> bool:
        """As in `{a:1}` and `{text: one, two}`. The inner map of an unquoted `{{ x }}` gets its own message."""
        outer = self._open[-2] if len(self._open) > 1 else None
        is_key = outer is not None and isinstance(outer.value, Map) and outer.key is _NO_KEY
        return not is_key and not re.compile(r"\s*:").match(self._text, parent.key_event.end_mark.index)

    def _merge(self, into: Map, event: Any) -> None:
        """`<<: *defaults` adds the keys that the map lacks."""
        sources = into["<<"] if isinstance(into["<<"], Sequence) else [into["<<"]]
        self._count(len(sources), event)
        if all(isinstance(source, Map) for source in sources):
            del into["<<"]
            for source in sources:
                self._count(len(source), event)
                for key, value in source.items():
                    into.setdefault(key, value)
                    into.lines.setdefault(key, source.lines[key])

    def _count(self, values: int, event: Any) -> None:
        self._values += values
        if self._values > MAX_PLAN_VALUES:
            self._fault(event, f"the file has more than {MAX_PLAN_VALUES} keys and values", fatal=True)

    def _fault(self, event: Any, cause: str, *, fatal: bool = False) -> None:
        self.faults.append((event.start_mark.line + 1, cause))
        if fatal or len(self.faults) == MAX_PROBLEMS:
            raise Unreadable(self._name, self.faults)


def line_of(tree: Any, path: tuple[str | int, ...]) -> int:
    """The line of the last part of the path that the file has."""
    line = 1
    for key in path:
        if not isinstance(tree, Map | Sequence) or key not in tree.lines:
            break
        line, tree = tree.lines[key], tree[key]  # type: ignore[index]
    return line
