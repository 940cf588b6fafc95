"""Three agents. Each is a plain function, whose input and output Waybill checks against its annotations."""

import ast
from collections.abc import Iterator

from sources import Finding, Sources

MAX_BRANCHES = 10
MAX_UNDOCUMENTED_LINES = 25
BRANCHES = (ast.If, ast.IfExp, ast.For, ast.AsyncFor, ast.While, ast.comprehension, ast.ExceptHandler, ast.match_case)
RISKY_CALLS = {
    "eval": "runs text as code",
    "exec": "runs text as code",
    "os.system": "runs a shell",
    "os.popen": "runs a shell",
    "pickle.load": "can run code from its data",
    "pickle.loads": "can run code from its data",
    "yaml.unsafe_load": "can run code from its data",
    "tempfile.mktemp": "names a file that another process can take",
}


def complexity(sources: Sources) -> list[Finding]:
    found = []
    for file, function in _functions(sources):
        branches = sum(isinstance(node, BRANCHES) for node in ast.walk(function))
        if branches > MAX_BRANCHES:
            found.append((branches, Finding(file=file, line=function.lineno, note=f"{branches} branches")))
    return _worst_first(found)


def missing_docstrings(sources: Sources) -> list[Finding]:
    found = []
    for file, function in _functions(sources):
        lines = (function.end_lineno or function.lineno) - function.lineno + 1
        if lines > MAX_UNDOCUMENTED_LINES and not function.name.startswith("_") and not ast.get_docstring(function):
            found.append((lines, Finding(file=file, line=function.lineno, note=f"{lines} lines")))
    return _worst_first(found)


def risky_calls(sources: Sources) -> list[Finding]:
    return [
        Finding(file=file, line=node.lineno, note=risk)
        for file, tree in sources.trees()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and (risk := _risk(node))
    ]


def _risk(call: ast.Call) -> str | None:
    for keyword in call.keywords:
        match keyword:
            case ast.keyword(arg="shell", value=ast.Constant(value=True)):
                return "runs a shell"
    match call.func:
        case ast.Name(id=name):
            return RISKY_CALLS.get(name)
        case ast.Attribute(value=ast.Name(id=module), attr=name):
            return RISKY_CALLS.get(f"{module}.{name}")
    return None


def _functions(sources: Sources) -> Iterator[tuple[str, ast.FunctionDef | ast.AsyncFunctionDef]]:
    for file, tree in sources.trees():
        yield from ((file, node) for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))


def _worst_first(scored: list[tuple[int, Finding]]) -> list[Finding]:
    return [finding for _, finding in sorted(scored, key=lambda pair: -pair[0])]
