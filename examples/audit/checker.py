"""Looks up every file and line that the report cites. It shares no code with the agents that it checks."""

import re
import tokenize
from pathlib import Path
from typing import Any

CITATION = re.compile(r"^  (.+?):(\d+)  .*(?:\n    \| (.*))?", re.MULTILINE)


def confirm(step: dict[str, Any]) -> dict[str, Any]:
    """A checker is given the step's input and output, and returns a verdict."""
    folder, citations = Path(step["input"]["sources"]["folder"]), CITATION.findall(step["output"])
    problems = [
        f"{file}:{line} {problem}"
        for file, line, quote in citations
        if (problem := _look_up(folder / file, int(line), quote))
    ]
    if not citations and any(section["findings"] for section in step["input"]["sections"]):
        problems.append("the scans have findings, but the report cites none")
    return {"pass": not problems, "findings": problems}


def _look_up(path: Path, number: int, quote: str) -> str | None:
    try:
        with tokenize.open(path) as file:
            lines = file.readlines()
    except (OSError, SyntaxError, ValueError) as error:
        return f"cannot be read: {error}"
    if not 1 <= number <= len(lines):
        return "is not a line of that file"
    actual = " ".join(lines[number - 1].split())
    if quote == actual or (quote.endswith("…") and actual.startswith(quote[:-1])):
        return None
    return f"reads {actual!r}, not {quote!r}"
