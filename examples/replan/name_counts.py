"""Counts the names in a module's source."""

import ast
import inspect
from collections import Counter
from importlib import import_module
from typing import Any


def read(module: str) -> dict[str, int]:
    tree = ast.parse(inspect.getsource(import_module(module)))
    return Counter(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))


def rank(given: dict[str, Any]) -> dict[str, int]:
    return dict(sum(map(Counter, given["counts"]), Counter[str]()).most_common(given["top"]))
