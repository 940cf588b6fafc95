"""Finds the Python files to audit, and reads them for the scans."""

import ast
import os
import tokenize
import warnings
from collections.abc import Iterator
from pathlib import Path

import waybill
from pydantic import BaseModel

WAYBILL_SOURCE = Path(waybill.__file__).parent


class Finding(BaseModel):
    file: str
    line: int
    note: str


class Sources(BaseModel):
    folder: Path
    files: list[str] = []
    unread: dict[str, str] = {}  # the reason for each

    def trees(self) -> Iterator[tuple[str, ast.Module]]:
        return ((file, parse(self.folder / file)) for file in self.files)


def find(folder: Path | None) -> Sources:
    root = folder or WAYBILL_SOURCE
    if not root.is_dir():
        raise NotADirectoryError(f"{root} is not a folder")
    sources = Sources(folder=root.resolve())
    for path in _python_files(root):
        name = path.relative_to(root).as_posix()
        if not name.isprintable():
            sources.unread[ascii(name)] = "its name cannot be printed"
            continue
        try:
            parse(path)
            sources.files.append(name)
        except (SyntaxError, ValueError, LookupError, OSError, RecursionError, MemoryError) as error:
            sources.unread[name] = str(error) or type(error).__name__
    return sources


def read(path: Path) -> str:
    with tokenize.open(path) as file:  # in the encoding that Python would use
        return file.read()


def parse(path: Path) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(read(path), path.name)


def _python_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.is_symlink() or path.name.startswith("."):
            continue
        if path.is_file() and path.suffix == ".py":
            yield path
        elif path.is_dir() and not os.access(path, os.R_OK | os.X_OK):
            yield path  # to be listed as unread
        elif path.is_dir() and not _holds_installed_code(path):
            yield from _python_files(path)


def _holds_installed_code(folder: Path) -> bool:
    is_environment = any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
    return is_environment or folder.name in ("site-packages", "node_modules")
