"""The patterns of `writes`. Each starts at the repository's root, and one that matches a folder covers all in it.

`*` and `?` stay within a name, `**` spans folders, and every other character stands for itself.
"""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from waybill.contracts.limits import MAX_PATTERN_CHARS

_ANY_FOLDERS = "**"


def fault(pattern: str) -> str | None:
    if not pattern.strip() or not pattern.isprintable() or len(pattern) > MAX_PATTERN_CHARS:
        return f"a pattern is 1 to {MAX_PATTERN_CHARS} printable characters"
    if pattern.startswith(("/", "~/")) or ".." in pattern.split("/"):
        return f"{pattern!r} must be relative to the repository's root, and stay inside it"
    if "\\" in pattern:
        return f"{pattern!r} has a backslash; separate folders with /"
    if pattern.startswith("!"):
        return f"{pattern!r} is an exception, which `writes` does not have; list what may be changed"
    if "{" in pattern and "," in pattern:
        return f"{pattern!r} has alternatives in braces; list each one as a pattern of its own"
    return None


def _names(pattern: str) -> list[str]:
    return [name for name in pattern.split("/") if name not in ("", ".")]


def _fits(name: str, glob: str) -> bool:
    return fnmatchcase(name, glob.replace("[", "[[]"))


def covers(pattern: str, path: str) -> bool:
    names = path.split("/")
    reached = {0}  # how many of the path's names the pattern can have used so far
    for glob in _names(pattern):
        if glob == _ANY_FOLDERS:
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and _fits(names[at], glob)}
        if not reached:
            return False
    return True


def outside(patterns: list[str], paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not any(covers(pattern, path) for pattern in patterns)]


def overlap(one: str, other: str) -> bool:
    """False only if no path can match both, even where the file system ignores case."""
    for left, right in zip(_names(one.casefold()), _names(other.casefold()), strict=False):
        if _ANY_FOLDERS in (left, right):
            return True
        if not _may_agree(left, right):
            return False
    return True


def _may_agree(left: str, right: str) -> bool:
    lefts, rights = (glob.replace("?", "*").split("*") for glob in (left, right))
    if len(lefts) == 1:
        return _fits(left, right)
    if len(rights) == 1:
        return _fits(right, left)
    starts_agree = lefts[0].startswith(rights[0]) or rights[0].startswith(lefts[0])
    return starts_agree and (lefts[-1].endswith(rights[-1]) or rights[-1].endswith(lefts[-1]))
