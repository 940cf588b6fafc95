"""How the faults of a document are written."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from waybill.contracts.errors import Invalid, Problem, Refused
from waybill.core.lookup import Keys, path_text

QUOTE_TEMPLATE = 'YAML reads an unquoted {{ as a map; put the whole value in quotes, as in "{{ inputs.name }}"'


class Unreadable(Refused):
    """A file that is not well-formed, with a cause for each faulty line."""

    def __init__(self, name: str, faults: Iterable[tuple[int, str]]) -> None:
        super().__init__("\n".join(_printable(f"{name}:{line}: {cause}") for line, cause in dict.fromkeys(faults)))


def report(problems: Iterable[Problem], name: str = "", line_of: Callable[[Keys], int] | None = None) -> Invalid:
    """One line for each problem; for a file, in the order of its lines."""
    error = Invalid(problems)
    rows = []
    for problem in error.problems:
        line = line_of(problem.path) if line_of and problem.path else 0
        parts = [f"{name}:{line}" if line else name, path_text(problem.path), problem.message]
        rows.append((line, _printable(": ".join(filter(None, parts)))))
    error.args = ("\n".join(text for _, text in sorted(rows, key=lambda row: row[0] or float("inf"))),)
    return error


def syntax_fault(error: Any, text: str) -> tuple[int, str]:
    """libyaml's error as a line and a cause, with advice for the usual mistakes."""
    unclosed = error.context_mark and ("quoted" in error.context or "simple key" in error.context)
    mark = error.context_mark if unclosed else error.problem_mark
    lines = re.split(r"\r\n?|\n", text)
    line = lines[mark.line] if mark.line < len(lines) else ""
    if line.startswith("```"):
        return mark.line + 1, "this is a Markdown fence, not YAML; delete the ``` lines"
    if re.search("mapping values|expected ':'", error.problem) and (spaced := re.search(r":\xa0", text)):
        return text.count("\n", 0, spaced.start()) + 1, "a no-break space (U+00A0) follows ':'; use an ordinary one"
    if re.match(r"[ -]*\t", line):
        return mark.line + 1, "the line is indented with a tab; YAML takes only spaces"
    if re.match(r"""[^"']*\{[{%]""", line) and "mapping values" not in error.problem:
        return mark.line + 1, QUOTE_TEMPLATE
    cause = f"not valid YAML: {error.problem} (column {mark.column + 1})"
    if "mapping values" in error.problem:
        cause += "; check the indentation, and put text that holds ': ' in quotes"
    elif "escape" in error.problem or "hexdecimal" in error.problem:
        cause += "; put text that holds a backslash in single quotes"
    elif "cannot start" in error.problem or "alphabetic" in error.problem:
        cause += "; put the text in quotes"
    elif error.context_mark:
        cause += f", {error.context} that begins on line {error.context_mark.line + 1}; check indentation and quotes"
    return mark.line + 1, cause


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
