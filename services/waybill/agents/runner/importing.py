"""Finding `module:function` from the team's folder."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from waybill.contracts.errors import StepError, nearest

# What a runner may import later. A file in the team's folder never stands in for one of these.
_RESERVED = sys.stdlib_module_names | {
    "annotated_types",
    "psutil",
    "pydantic",
    "pydantic_core",
    "typing_extensions",
    "typing_inspection",
    "waybill",
}
_TEAM_PACKAGE = "waybill_team"


class TeamFolder:
    """Puts the folder first on the import path, for all names but the reserved ones."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._own_path = list(sys.path)
        sys.path.insert(0, folder)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), self)
        package = sys.modules[_TEAM_PACKAGE] = ModuleType(_TEAM_PACKAGE)
        package.__path__ = [folder]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, self._own_path) if name in _RESERVED else None

    def resolve(self, target: str) -> Any:
        module, _, attributes = target.partition(":")
        found: Any = self._import(module)
        for name in attributes.split("."):
            if not hasattr(found, name):
                known = [each for each in dir(found) if not each.startswith("_") and callable(getattr(found, each))]
                raise StepError(f"{getattr(found, '__file__', module)} has no {name!r}{nearest(name, known)}")
            found = getattr(found, name)
        return found

    def _import(self, module: str) -> ModuleType:
        top = module.partition(".")[0]
        # An agent's own module may be called email or calendar: it is then loaded under another name.
        own = top in _RESERVED and (spec := PathFinder.find_spec(top, [self._folder])) and spec.loader
        try:
            return import_module(f"{_TEAM_PACKAGE}.{module}" if own else module)
        except ModuleNotFoundError as error:
            if error.name != top:
                raise
            from pkgutil import iter_modules

            known = [each.name for each in iter_modules([self._folder])]
            raise StepError(f"no module {top!r} is in {self._folder} or installed{nearest(top, known)}") from None
