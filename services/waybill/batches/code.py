"""The files in a team's folder that an agent executes. Its stored answers are only as good as these."""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from waybill.contracts.team import AgentSpec
from waybill.contracts.tools import tool_spec

_SCRIPT = re.compile(r".*\.(py|[cm]?js|ts|sh|rb|pl|php|lua|[Rr]|jl|awk|jq|jar)")


def code_of(spec: AgentSpec, folder: Path) -> set[Path]:
    """Not every file that a command names, since a log or a cache would make each answer stale at once."""
    folder, command = folder.resolve(), spec.command or []
    modules = [name for option, name in pairwise(command) if option == "-m"]
    functions = [spec.python, *(tool_spec(entry).python for entry in spec.tools)]
    modules += [name.partition(":")[0] for name in functions if name]
    pending = [(path, folder) for name in modules for path in _files_of(f"{name}.__main__", folder)]
    pending += [(path, folder) for name in spec.skills for path in (folder / name).rglob("*.md")]
    for place, word in enumerate([*command, *" ".join(command).split()]):  # as in `sh -c "python label.py"`
        path, is_program = folder / word, place == 0 and "/" in word
        is_code = os.path.isfile(path) and (is_program or _SCRIPT.fullmatch(word))  # noqa: PTH113 (any length)
        if is_code and path.resolve().is_relative_to(folder):
            pending.append((path, path.parent))
    found = set()
    while pending:
        path, root = pending.pop()
        if path not in found:
            found.add(path)
            pending += [(each, root) for each in _imported(path, root)]
    return found


def _files_of(module: str, root: Path) -> Iterator[Path]:
    """With those of the packages that it is in."""
    for name in module.split("."):
        root /= name
        yield from filter(os.path.isfile, (Path(f"{root}.py"), root / "__init__.py"))


def _imported(path: Path, root: Path) -> Iterator[Path]:
    if path.suffix != ".py":
        return
    with suppress(SyntaxError, ValueError, IndexError):  # which the agent reports when it is loaded
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (file for alias in node.names for file in _files_of(alias.name, root))
            elif isinstance(node, ast.ImportFrom):
                start = path.parents[node.level - 1] if node.level else root
                names = (".".join(filter(None, [node.module, alias.name])) for alias in node.names)
                yield from (file for name in names for file in _files_of(name, start))
