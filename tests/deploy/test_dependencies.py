"""pyproject.toml names the libraries that the package imports, and no others."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
LOADED_BY_OTHERS = {"httptools", "sniffio", "tzdata"}  # pyproject.toml says by whom
_IMPORT = re.compile(r"^ *(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?(?:  #.*)?$)", re.MULTILINE)


def test_what_is_declared_is_what_is_imported():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        each
        for name, listed in project["optional-dependencies"].items()
        if name not in ("all", "dev")
        for each in listed
    ]
    declared = {canonicalize_name(Requirement(each).name) for each in project["dependencies"] + extras}
    sources = (ROOT / "services").rglob("*.py")
    imported = {"".join(found) for path in sources for found in _IMPORT.findall(path.read_text())}
    installed = packages_distributions()
    providers = {
        module: set(map(canonicalize_name, installed.get(module, ())))
        for module in imported - sys.stdlib_module_names - {"waybill"}
    }
    assert [module for module, names in providers.items() if not names & declared] == []
    assert declared.difference(*providers.values()) == LOADED_BY_OTHERS
