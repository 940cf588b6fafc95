"""The manual's pages, and their code blocks."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
_PLACES = ["*.md", "docs/*.md", "contracts/*.md", "examples/*/*.md", "deploy/**/*.md", "benchmarks/*.md"]
PAGES = {page: page.read_text() for place in _PLACES for page in sorted(ROOT.glob(place))}
_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)


def blocks(text, *languages):
    return [textwrap.dedent(code) for language, code in _BLOCK.findall(text) if language in languages]


def prose(text):
    return _BLOCK.sub("", text)
