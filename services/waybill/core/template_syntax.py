"""Reads a Jinja expression, notes what it names, and writes it again as strict code for minijinja.

Left alone, minijinja gives 0 for `missing | length`, null for `[missing]` and true for `"0" > 0`, reads `steps.a-b`
as a subtraction and lets a template call any Python method. The code written here leaves those to a Rendering, `w`.
"""

import json
import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from waybill.contracts.limits import MAX_EXPRESSION_CHARS, MAX_EXPRESSION_DEPTH
from waybill.core.lookup import Keys
from waybill.core.template_words import (
    FILTERS,
    LOOP_FIELDS,
    MAY_FIND_NOTHING,
    METHODS,
    TESTS,
    TESTS_WITH_ARGUMENT,
    BadSyntax,
    filter_code,
    known,
)

NAME = r"[^\W\d]\w*"
_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_NUMBER = r"\d[\d_]*(?:\.\d+)?(?:[eE][-+]?\d+)?"
_CONSTANTS = {"true": "true", "false": "false", "none": "none", "null": "none"}
_KEYWORDS = ("and", "or", "not", "if", "else", "in", "is")
# Loosest first. A sign just before the end of a tag belongs to the tag.
_ARITHMETIC = (r"[-+](?![}%]\})", "~", r"\*(?!\*)|//?|%(?!\})", r"\*\*")


class Code(NamedTuple):
    text: str
    lookup: bool = False  # it is one call of w.get, so `default` and `is defined` can excuse it
    path: Keys | None = None  # it is nothing but this path into the context
    literal: str | int | None = None

    def excused(self) -> str:
        return self.text.replace("w.get", "w.find", 1) if self.lookup else self.text


@cache
def _token(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\s*({pattern})", re.DOTALL)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


class Reader:
    def __init__(self, source: str) -> None:
        self.source = source
        self.position = self.tag_start = 0
        self.paths: list[Keys] = []
        self.scopes: list[set[str]] = [set()]
        self._depth = 0

    def take(self, pattern: str) -> str:
        match = _token(pattern).match(self.source, self.position)
        if match is None:
            return ""
        self.position = match.end()
        if self.position - self.tag_start > MAX_EXPRESSION_CHARS:
            raise BadSyntax(f"it is longer than {MAX_EXPRESSION_CHARS} characters")
        return match[1]

    def need(self, pattern: str, what: str) -> str:
        if token := self.take(pattern):
            return token
        rest = self.source[self.position : self.position + 100].split()
        raise BadSyntax(f"expected {what}, but {f'found {rest[0][:20]!r}' if rest else 'the text ends'}")

    def expression(self) -> Code:
        self._depth += 1
        if self._depth > MAX_EXPRESSION_DEPTH:
            raise BadSyntax(f"it is nested more than {MAX_EXPRESSION_DEPTH} deep")
        code = self.condition()
        if self.take(r"if\b"):
            test = self.condition().text
            otherwise = self.expression().text if self.take(r"else\b") else '""'
            code = Code(f"({code.text} if {test} else {otherwise})")
        self._depth -= 1
        return code

    def condition(self) -> Code:
        return self._joined(r"(?:and|or)\b", self._negation)

    def _joined(self, signs: str, operand: Callable[[], Code]) -> Code:
        first = operand()
        parts = [first.text]
        while sign := self.take(signs):
            parts += [sign, operand().text]
        if len(parts) == 1:
            return first
        guard = "w.text" if "~" in parts else "w.factor" if "*" in parts else ""
        parts[::2] = [f"{guard}({part})" if guard else part for part in parts[::2]]
        return Code(f"({' '.join(parts)})")

    def _negation(self) -> Code:
        nots = ""
        while self.take(r"not\b"):
            nots += "not "
        code = self._comparison()
        return Code(f"({nots}{code.text})") if nots else code

    def _comparison(self) -> Code:
        left = self._arithmetic()
        if sign := self.take(r"==|!="):
            return Code(f"({left.text} {sign} {self._arithmetic().text})")
        if sign := self.take(r"(?:not\s+)?in\b"):
            return Code(f"({'' if sign == 'in' else 'not '}w.holds({left.text}, {self._arithmetic().text}))")
        chain = ""
        while sign := self.take(r"[<>]=?"):
            chain += f', "{sign}", {self._arithmetic().text}'
        return Code(f"w.ordered({left.text}{chain})") if chain else left

    def _arithmetic(self, level: int = 0) -> Code:
        if level == len(_ARITHMETIC):
            return self._filtered()
        return self._joined(_ARITHMETIC[level], lambda: self._arithmetic(level + 1))

    def _filtered(self) -> Code:
        start = self.position
        code = Code(f"(-{self._value().text})") if self.take("-") else self._value()
        while sign := self.take(r"\||is\b"):
            code = self._filter(code, start) if sign == "|" else self._test(code)
        return code

    def _filter(self, value: Code, start: int) -> Code:
        name = known("filter", self.need(NAME, "a filter's name"), FILTERS)
        arguments = self._arguments() if self.take(r"\(") else {}
        subject = value.excused() if name in ("default", "d") else value.text
        text = filter_code(name, subject, {key: code.text for key, code in arguments.items()})
        if name in MAY_FIND_NOTHING:
            return Code(f"w.get({self._since(start)}, {text}|d(w.absent))", lookup=True)
        return Code(text)

    def _test(self, value: Code) -> Code:
        negation = "not " if self.take(r"not\b") else ""
        name = self.need(NAME, "a test's name")
        name = known("test", _CONSTANTS.get(name.lower(), name), TESTS)
        if name in ("defined", "undefined"):
            return Code(f"({negation}{'not ' * (name == 'undefined')}w.found({value.excused()}))")
        argument = self._value().text if name in TESTS_WITH_ARGUMENT else ""
        if name == "in":
            return Code(f"({negation}w.holds({value.text}, {argument}))")
        return Code(f"({value.text} is {negation}{name}({argument}))")

    def _value(self) -> Code:
        """A name or a literal, with the keys and methods that follow it."""
        start = self.position
        name = self.take(rf"(?!(?:{'|'.join(_KEYWORDS)})\b){NAME}")
        keys: list[Code] = []
        if any(name in scope for scope in self.scopes):
            base = self._local(name)
        elif name.lower() in _CONSTANTS:
            base = Code(_CONSTANTS[name.lower()])
        elif name and self.take(r"\("):
            base = Code(f"{known('function', name, ['range'])}({self._call(name)})")
        elif name:
            base, keys = Code("w.context"), [Code(_quoted(name), literal=name)]
        else:
            base = self._literal()
        label = '""' if keys else self._since(start)
        while sign := self.take(r"[.\[]"):
            if sign == "[":
                bounds = self._subscript()
                suffix = f"[{':'.join(bound.text for bound in bounds)}]" if len(bounds) > 1 else ""
                if not suffix:
                    keys += bounds
            else:
                hyphens = len(keys) == 1 and base.text == "w.context" and name in ("steps", "inputs")
                key = self.need(r"\w(?:[\w-]*\w)?" if hyphens else r"\w+", "a key after the dot")
                suffix = f".{known('method', key, METHODS)}({self._call(key)})" if self.take(r"\(") else ""
                if not suffix:
                    literal = int(key) if key.isdecimal() and not hyphens else key
                    keys.append(Code(json.dumps(literal, ensure_ascii=False), literal=literal))
            if suffix:
                listed = "|list" if suffix in (".items()", ".keys()", ".values()") else ""
                base = Code(f"({self._looked_up(label, base, keys).text}{suffix}{listed})")
                keys, label = [], self._since(start)
        return self._looked_up(label, base, keys)

    def _looked_up(self, label: str, base: Code, keys: list[Code]) -> Code:
        if not keys:
            return base
        path: Keys = ()
        if base.text == "w.context":
            for key in keys:
                if key.literal is None:
                    break
                path += (key.literal,)
            if path[0] == "steps" and len(path) == 1:
                raise BadSyntax("name one step, as in steps.ID.output: what a step waits for is fixed before the run")
            self.paths.append(path)
        text = f"w.get({', '.join([label, base.text, *(key.text for key in keys)])})"
        return Code(text, lookup=True, path=path if path and len(path) == len(keys) else None)

    def _subscript(self) -> list[Code]:
        """A key, or the bounds of a slice."""
        bounds = [Code("") if self._before(":") else self.expression()]
        while len(bounds) < 3 and self.take(":"):
            bounds.append(Code("") if self._before(r"[:\]]") else self.expression())
        self.need(r"\]", "']'")
        return bounds

    def _local(self, name: str) -> Code:
        if name != "loop":
            return Code(f"w.get({_quoted(name)}, v_{name}|d(w.absent))", lookup=True)
        self.need(r"\.", "a field, as in loop.index")
        return Code(f"loop.{known('loop field', self.need(NAME, 'a field'), LOOP_FIELDS)}")

    def _literal(self) -> Code:
        if text := self.take(_STRING):
            return Code(text, literal=None if "\\" in text else text[1:-1])
        if text := self.take(_NUMBER):
            return Code(text, literal=int(text) if text.isdecimal() else None)
        opening = self.need(r"[(\[{]", "a value")
        if opening == "{":
            return Code(f"w.weigh({{ {', '.join(code.text for code in self._listed('}', self._pair))} }})")
        items = self._listed(")" if opening == "(" else "]", self.expression)
        trailing_comma = self.source[self.tag_start : self.position - 1].rstrip().endswith(",")
        if opening == "(" and len(items) == 1 and not trailing_comma:
            return items[0]
        return Code(f"w.weigh([{', '.join(code.text for code in items)}])")

    def _pair(self) -> Code:
        key = self.expression().text
        self.need(":", "':'")
        return Code(f"{key}: {self.expression().text}")

    def _listed(self, closing: str, item: Callable[[], Code]) -> list[Code]:
        items = []
        while not self.take(re.escape(closing)):
            items.append(item())
            if not self._before(re.escape(closing)):
                self.need(",", f"',' or '{closing}'")
        return items

    def _arguments(self) -> dict[str | int, Code]:
        """By position or by name."""
        names: list[str | int] = []

        def argument() -> Code:
            names.append(self.take(rf"{NAME}\s*=(?!=)")[:-1].strip() or len(names))
            return self.expression()

        values = self._listed(")", argument)
        return dict(zip(names, values, strict=True))

    def _call(self, name: str) -> str:
        guard = "w.short" if name.endswith("strip") else ""
        return ", ".join(f"{guard}({code.text})" for code in self._listed(")", self.expression))

    def _before(self, pattern: str) -> bool:
        return _token(pattern).match(self.source, self.position) is not None

    def _since(self, start: int) -> str:
        return _quoted(self.source[start : self.position].strip()[-80:])
