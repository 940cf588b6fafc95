"""The patterns of `writes`. Each starts at the repository's root, and one that matches a folder covers all in it.

`*` and `?` stay within a name, `**` spans folders, and every other character stands for itself.
"""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import takewhile

from waybill.contracts.limits import MAX_HELD_WILDCARDS, MAX_PATTERN_CHARS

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
    index = Index(patterns)
    return [path for path in paths if not any(covers(pattern, path) for pattern in index.near(path))]


def _stem(pattern: str) -> tuple[str, ...]:
    """Its names before the first with a wildcard."""
    return tuple(takewhile(lambda name: "*" not in name and "?" not in name, _names(pattern)))


def to_hold(patterns: list[str]) -> list[str]:
    """They cover at least as much. Wildcards are compared pair by pair, so many give way to their folders."""
    wild = {pattern for pattern in patterns if _names(pattern)[len(_stem(pattern)) :] not in ([], [_ANY_FOLDERS])}
    if len(wild) <= MAX_HELD_WILDCARDS:
        return patterns
    return list(dict.fromkeys("/".join([*_stem(each), _ANY_FOLDERS]) if each in wild else each for each in patterns))


class Index:
    """Two patterns can meet only if the stem of one begins the other's, so few need comparing."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns: list[str] = []
        self._longer: list[str] = []
        self._by_name: dict[str, Index] = {}
        for pattern in patterns:
            node = self
            for name in _stem(pattern.casefold()):
                node._longer.append(pattern)
                node = node._by_name.get(name) or node._by_name.setdefault(name, Index(()))
            node._patterns.append(pattern)

    def near(self, pattern: str) -> Iterator[str]:
        """All that may overlap this pattern or path, and perhaps others."""
        node = self
        for name in _stem(pattern.casefold()):
            yield from node._patterns
            if name not in node._by_name:
                return
            node = node._by_name[name]
        yield from node._patterns
        yield from node._longer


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
