"""Finds modules that import each other while they load."""

import ast
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from sources import Finding, Sources


def import_cycles(sources: Sources) -> list[Finding]:
    modules = {_module(sources.folder / file): file for file in sources.files}
    imports: dict[str, dict[str, int]] = {file: {} for file in sources.files}  # each with the line that imports it
    for file, tree in sources.trees():
        for statement in _imports(tree):
            for alias in statement.names:
                places = _places(sources.folder, sources.folder / file, statement, alias.name)
                target = next((modules[place] for place in places if place in modules), file)
                if target != file:
                    imports[file].setdefault(target, statement.lineno)
    findings: list[Finding] = []
    while True:
        try:
            TopologicalSorter(imports).prepare()
            return findings
        except CycleError as error:
            cycle = error.args[1][::-1]
            line = imports[cycle[0]].pop(cycle[1])  # cut it, to find the next
            findings.append(Finding(file=cycle[0], line=line, note=" -> ".join(cycle)))


def _module(path: Path) -> Path:
    return path.parent if path.name == "__init__.py" else path.with_suffix("")


def _imports(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    """Not those in functions or for type checkers, which are the usual ways out of a cycle."""
    match node:
        case ast.Import() | ast.ImportFrom():
            yield node
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.expr():
            pass
        case ast.If(test=ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
            for statement in node.orelse:
                yield from _imports(statement)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _imports(child)


def _places(folder: Path, path: Path, statement: ast.Import | ast.ImportFrom, name: str) -> list[Path]:
    """Where the imported module may be, the likeliest first."""
    above_package = next((parent for parent in path.parents if not (parent / "__init__.py").exists()), folder)
    roots = [above_package, folder, folder / "src"]
    if isinstance(statement, ast.Import):
        return [root.joinpath(*name.split(".")) for root in roots]
    if statement.level:
        roots = list(path.parents)[statement.level - 1 : statement.level]
    packages = [root.joinpath(*(statement.module or "").split(".")) for root in roots]
    return [place for package in packages for place in (package / name, package)]
