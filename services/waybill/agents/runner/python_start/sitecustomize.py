"""Points editable installs of the user's checkout at the worktree. Python imports this after it has read .pth files.

It runs in the project's own interpreter, which may be old and has no Waybill.
"""

import os
import sys
from contextlib import suppress


def _is_within(path: str, folder: str) -> bool:
    return os.path.commonpath([path, folder]) == folder


def _redirect(checkout: str, worktree: str) -> None:
    # Worktrees and environments often lie inside the checkout. A Python that holds the checkout, as /usr may, is none.
    prefixes = map(os.path.realpath, [sys.prefix, sys.base_prefix])
    others = [worktree, *(prefix for prefix in prefixes if not _is_within(checkout, prefix))]

    def moved(path: str) -> str:
        real = os.path.realpath(path)
        is_other = "site-packages" in real or any(_is_within(real, folder) for folder in others)
        return worktree + real[len(checkout) :] if _is_within(real, checkout) and not is_other else path

    sys.path[:] = map(moved, sys.path)
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools' finder, for layouts that one path entry cannot express
            for package, path in getattr(module, "MAPPING", {}).items():
                module.MAPPING[package] = moved(path)
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = map(moved, paths)


def _start() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != __file__.rpartition(os.sep)[0]]
    checkout, worktree = os.environ.get("WAYBILL_CHECKOUT"), os.environ.get("WAYBILL_WORKTREE")
    if checkout and worktree:
        _redirect(checkout, os.path.realpath(worktree))
    # The module that this one hides must still run.
    this = sys.modules.pop(__name__)
    with suppress(ModuleNotFoundError):
        __import__(__name__)
    sys.modules.setdefault(__name__, this)


_start()
