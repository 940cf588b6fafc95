"""How a repository runs its tests, told from its files. Nothing is run to find out."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_NODE_MANAGERS = {
    "pnpm-lock.yaml": ["pnpm", "install", "--frozen-lockfile"],
    "yarn.lock": ["yarn", "install", "--frozen-lockfile"],
    "package-lock.json": ["npm", "ci"],
    "package.json": ["npm", "install", "--no-package-lock"],
}
_BY_FILE = {
    "Cargo.toml": ["cargo", "test"],
    "go.mod": ["go", "test", "./..."],
    "gradlew": ["./gradlew", "test"],
    "mvnw": ["./mvnw", "-q", "test"],
    "pom.xml": ["mvn", "-q", "test"],
}


class Tests(NamedTuple):
    command: list[str]
    setup: list[str] = []  # for a new worktree, which has only what is committed


def find_tests(root: Path, files: list[str]) -> Tests | None:
    """`files` are those that git tracks."""
    by_file = next((Tests(command) for name, command in _BY_FILE.items() if name in files), None)
    return _node(root, files) or by_file or _python(root, files) or _make(root, files)


def _node(root: Path, files: list[str]) -> Tests | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        script = json.loads((root / "package.json").read_bytes())["scripts"]["test"]
        if "package.json" in files and "no test specified" not in script:  # as `npm init` writes it
            setup = next(setup for name, setup in _NODE_MANAGERS.items() if name in files)
            return Tests([setup[0], "test"], setup)
    return None


def _python(root: Path, files: list[str]) -> Tests | None:
    if not any(re.search(r"(^|/)(test_[^/]*|[^/]*_test)\.py$", name) for name in files):
        return None
    if "uv.lock" in files and shutil.which("uv"):
        return Tests(["uv", "run", "pytest", "-q"], ["uv", "sync", "--quiet"])
    own = next(filter(Path.exists, (root / folder / "bin/python" for folder in (".venv", "venv"))), None)
    python = str(own) if own else "python" if shutil.which("python") else "python3"
    # An editable install points at the user's checkout, so the worktree's code must come first on the path.
    sources = ["-o", "pythonpath=src"] * any(name.startswith("src/") for name in files)
    return Tests([python, "-B", "-m", "pytest", "-q", *sources])


def _make(root: Path, files: list[str]) -> Tests | None:
    with suppress(OSError):
        if "Makefile" in files and (target := re.search(rb"^(test|check) *:", (root / "Makefile").read_bytes(), re.M)):
            return Tests(["make", target[1].decode()])
    return None
