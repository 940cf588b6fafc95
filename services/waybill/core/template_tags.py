"""Cuts a string into text and tags, and turns them into a program for minijinja."""

import json
import re
from typing import NamedTuple

from waybill.contracts.errors import nearest
from waybill.contracts.limits import MAX_EXPRESSION_DEPTH, MAX_TEMPLATE_STATEMENTS
from waybill.core.lookup import Keys
from waybill.core.template_runtime import fault
from waybill.core.template_syntax import NAME, Code, Reader
from waybill.core.template_words import BadSyntax

# There are no comments: `{#` is ordinary text, as in the shell's `${#x}`.
OPENING = re.compile(r"\{([{%])(-?)")
LITERAL_HINT = "to keep it as text, put it between {% raw %} and {% endraw %}"
_END_RAW = re.compile(r"\{%(-?)\s*endraw\s*(-?)%\}")
_BELONGS_TO = {"elif": ("if",), "else": ("if", "for"), "endif": ("if",), "endfor": ("for",)}
_STATEMENTS = ("if", "for", "set", "raw", *_BELONGS_TO)


class Shown(NamedTuple):
    """A `{{ }}` tag."""

    tag: str
    code: str
    path: Keys | None


class Statement(NamedTuple):
    """A `{% %}` tag."""

    code: str


Piece = str | Shown | Statement


class Cutter:
    """`tags` gains the text of each tag; the code tells the Rendering which of them it is in."""

    def __init__(self, source: str, tags: list[str]) -> None:
        self.reader = Reader(source)
        self.pieces: list[Piece] = []
        self._tags = tags
        self._open: list[tuple[str, str]] = []
        self._trim = False
        self._statements = 0
        while opening := OPENING.search(source, self.reader.position):
            self._text(opening.start(), trim_end=bool(opening[2]))
            self.reader.tag_start, self.reader.position = opening.span()
            try:
                self._shown() if opening[1] == "{" else self._statement()
            except BadSyntax as error:
                closing = re.compile(r"[}%]\}|$").search(source, self.reader.position)
                raise fault(source[opening.start() : closing.end() if closing else None], error) from None
        self._text(len(source), trim_end=False)
        if self._open:
            raise fault(self._open[-1][1], f"it has no {{% end{self._open[-1][0]} %}}")

    def _text(self, end: int, *, trim_end: bool) -> None:
        text = self.reader.source[self.reader.position : end]
        text = text.lstrip() if self._trim else text
        if text := text.rstrip() if trim_end else text:
            self.pieces.append(text)

    def _close(self, closing: str) -> str:
        self._trim = self.reader.need(f"-?{re.escape(closing)}", f"'{closing}'").startswith("-")
        self._tags.append(self.reader.source[self.reader.tag_start : self.reader.position])
        return self._tags[-1]

    def _entered(self, code: Code, guard: str = "") -> str:
        return f"(w.enter({len(self._tags)}) or {guard}({code.text}))"

    def _shown(self) -> None:
        code = self.reader.expression()
        text = self._entered(code)
        self.pieces.append(Shown(self._close("}}"), text, code.path))

    def _statement(self) -> None:
        reader = self.reader
        word = reader.take(NAME)
        if word not in _STATEMENTS:
            raise BadSyntax(f"unknown statement {word!r}{nearest(word, _STATEMENTS)} ({LITERAL_HINT})")
        if word == "raw":
            return self._raw()
        self._statements += 1
        if self._statements > MAX_TEMPLATE_STATEMENTS:
            raise BadSyntax(f"the text has more than {MAX_TEMPLATE_STATEMENTS} statements")
        block = self._open[-1][0] if self._open else None
        if word in _BELONGS_TO and block not in _BELONGS_TO[word]:
            raise BadSyntax(f"it needs {{% end{block} %}} first" if block else "nothing before it opens a block")
        code = word
        if word in ("if", "elif"):
            code += f" {self._entered(reader.expression())}"
        elif word == "for":
            code = self._loop()
        elif word == "set":
            name = reader.need(NAME, "a name")
            reader.need("=", "'='")
            code = f"set v_{name} = {self._entered(reader.expression(), 'w.weigh')}"
            reader.scopes[-1].add(name)
        elif word == "else" and block == "for":
            reader.scopes[-1].clear()
        elif word == "endfor":
            reader.scopes.pop()
        tag = self._close("%}")
        if word in ("if", "for"):
            self._open.append((word, tag))
            if len(self._open) > MAX_EXPRESSION_DEPTH:
                raise BadSyntax(f"blocks are nested more than {MAX_EXPRESSION_DEPTH} deep")
        elif word.startswith("end"):
            self._open.pop()
        return self.pieces.append(Statement(code))

    def _loop(self) -> str:
        reader = self.reader
        names = [reader.need(NAME, "a name")]
        while reader.take(","):
            names.append(reader.need(NAME, "a name"))
        reader.need(r"in\b", "'in'")
        code = f"for {', '.join(f'v_{name}' for name in names)} in {self._entered(reader.condition(), 'w.looped')}"
        reader.scopes.append(set(names))
        if reader.take(r"if\b"):
            code += f" if {self._entered(reader.expression())}"
        reader.scopes[-1].add("loop")
        return code

    def _raw(self) -> None:
        self._close("%}")
        end = _END_RAW.search(self.reader.source, self.reader.position)
        if end is None:
            raise fault(self._tags[-1], "it has no {% endraw %}")
        self._text(end.start(), trim_end=bool(end[1]))
        self.reader.position, self._trim = end.end(), bool(end[2])


def program(pieces: list[Piece], slot: int, *, keep_type: bool) -> str:
    """Text, too, goes through the Rendering, which thereby bounds what a loop writes."""
    lines = []
    for piece in pieces:
        if isinstance(piece, Statement):
            lines.append(f"{{% {piece.code} %}}")
        else:
            code = json.dumps(piece, ensure_ascii=False) if isinstance(piece, str) else piece.code
            lines.append(f"{{{{ w.{'give' if keep_type else 'write'}({slot}, {code}) }}}}")
    return "".join(lines)
