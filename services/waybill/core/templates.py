"""A JSON value whose strings may hold `{{ }}` expressions and `{% %}` statements."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import JsonValue

from waybill.contracts.errors import StepError
from waybill.core.lookup import Keys, Missing, look_up
from waybill.core.template_runtime import NotBrief, Rendering, TemplateError, fault, syntax_fault
from waybill.core.template_tags import OPENING, Cutter, Piece, Shown, Statement, program

__all__ = ["STEP_FIELDS", "NotBrief", "Template", "TemplateError"]

STEP_FIELDS = ("output", "summary", "files", "state", "error", "commit")
_FREE_REPEATS = 8  # of one path; past them, a small template could stand for a huge value

_Builder = Callable[[Rendering], Any]


class Template:
    """The context is nested, as in `{"steps": {"scan": {"output": 1}}}`. A result may share parts with it."""

    def __init__(self, source: JsonValue) -> None:
        self.source = source
        self.uses: list[tuple[Keys, Keys]] = []
        """Each path that it names, in full, after the place of the string that names it."""
        self.expressions: set[Keys] = set()
        """The places of the strings that are one `{{ }}` and nothing else."""
        self.whole: tuple[str, ...] | None = None
        self._tags: list[str] = []
        self._programs: list[str] = []
        self._build = self._compile(source, ())
        self._program = "".join(self._programs)
        paths = [path for _, path in self.uses]
        self._repetitive = len(paths) - len(set(paths)) > _FREE_REPEATS
        self.reads = frozenset(read for path in paths for read in _reads(path))

    def render(self, context: Mapping[str, Any], *, briefly: bool = False) -> Any:
        """`briefly`, it raises NotBrief after a few milliseconds' work."""
        if self._build is None:
            return self.source
        rendering = Rendering(context, briefly=briefly)
        if self._program:
            rendering.run(self._program, self._tags)
        return self._build(rendering)

    def _compile(self, source: JsonValue, where: Keys) -> _Builder | None:
        """None stands for a constant."""
        if isinstance(source, str):
            return self._string(source, where, as_text=False)
        if isinstance(source, list):
            items = [(self._compile(item, (*where, index)), item) for index, item in enumerate(source)]
            if any(build for build, _ in items):
                return lambda rendering: [build(rendering) if build else item for build, item in items]
        if isinstance(source, dict):
            pairs = [
                (self._string(key, (*where, key), as_text=True), key, self._compile(value, (*where, key)), value)
                for key, value in source.items()
            ]
            if any(name or build for name, _, build, _ in pairs):
                return lambda rendering: _map(pairs, rendering)
        return None

    def _string(self, source: str, where: Keys, *, as_text: bool) -> _Builder | None:
        if not OPENING.search(source):
            return None
        try:
            cut = Cutter(source, self._tags)
            self.uses += [(where, path) for path in cut.reader.paths]
            first, *rest = cut.pieces or [""]
            if isinstance(first, Shown) and rest in ([], ["\n"]) and not as_text:
                self.expressions.add(where)
                return self._expression(first, where)
            return self._text(cut.pieces, source)
        except TemplateError as error:
            error.where = where
            raise

    def _expression(self, shown: Shown, where: Keys) -> _Builder:
        if shown.path is None:
            slot = self._add_program([shown], shown.tag, keep_type=True)
            return lambda rendering: rendering.written[slot][0]
        if not where and list(_reads(shown.path)) == [shown.path]:
            self.whole = tuple(map(str, shown.path))
        return lambda rendering: _plain(shown, rendering, rendering.weigh if self._repetitive else None)

    def _text(self, pieces: list[Piece], source: str) -> _Builder:
        plain = [piece for piece in pieces if not isinstance(piece, Statement)]
        if len(plain) < len(pieces) or any(isinstance(piece, Shown) and piece.path is None for piece in plain):
            slot = self._add_program(pieces, source, keep_type=False)
            return lambda rendering: "".join(rendering.written.get(slot, ()))
        return lambda rendering: "".join(
            [piece if isinstance(piece, str) else _plain(piece, rendering, rendering.text) for piece in plain]
        )

    def _add_program(self, pieces: list[Piece], source: str, *, keep_type: bool) -> int:
        """All strings run as one program, so that they share one allowance of fuel."""
        slot = len(self._programs)
        self._programs.append(program(pieces, slot, keep_type=keep_type))
        if cause := syntax_fault(self._programs[slot]):
            raise fault(source, cause)
        return slot


def _plain(shown: Shown, rendering: Rendering, finish: Callable[[Any], Any] | None) -> Any:
    try:
        value = look_up("", rendering.context, shown.path or ())
        return finish(value) if finish else value
    except (Missing, StepError, ValueError) as error:
        raise fault(shown.tag, error) from None


def _map(pairs: list[tuple[_Builder | None, str, _Builder | None, Any]], rendering: Rendering) -> dict[str, Any]:
    result = {}
    for name, source, build, value in pairs:
        key = name(rendering) if name else source
        if key in result:
            raise fault(source, f"the map has the key {key!r} twice")
        result[key] = build(rendering) if build else value
    return result


def _reads(path: Keys) -> Iterator[tuple[str, ...]]:
    names = tuple(map(str, path))
    if names[0] == "steps" and len(names) == 2:
        yield from ((*names, field) for field in STEP_FIELDS)
    else:
        yield names[: {"steps": 3, "inputs": 2}.get(names[0], 1)]
